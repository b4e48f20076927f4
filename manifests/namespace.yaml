apiVersion: v1
kind: Namespace
metadata:
  name: podgate-system
  labels:
    app.kubernetes.io/name: podgate
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# GKE admits a system-cluster-critical pod only in a namespace that has a quota with this scope. It caps nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podgate-critical-pods
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate}
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
