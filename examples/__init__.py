"""Example manifests, which the demo and the tests apply."""
