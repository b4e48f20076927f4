"""A real Kubernetes control plane on loopback, for the demo, tests and benchmarks."""
