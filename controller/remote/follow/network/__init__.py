"""The Services, NetworkPolicies and Ingresses that follow a pod to its target, under their own names."""
