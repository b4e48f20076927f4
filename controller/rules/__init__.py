"""UsageRules: price pods in CEL, from the pod and its owner."""
