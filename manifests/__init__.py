"""The install manifests: a kustomize base that also ships in the wheel."""
