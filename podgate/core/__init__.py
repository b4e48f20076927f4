"""Kubernetes' own rules as pure functions: no I/O, clock or logging."""
