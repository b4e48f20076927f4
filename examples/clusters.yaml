# Two pools of nodes, each a place where pods can be sent. Constraints select them by metadata.labels.
apiVersion: podgate.dev/v1alpha1
kind: TargetCluster
metadata:
  name: virginia
  labels:
    region: us
spec:
  nodeSelector:
    pool: a
---
apiVersion: podgate.dev/v1alpha1
kind: TargetCluster
metadata:
  name: frankfurt
  labels:
    region: eu
spec:
  nodeSelector:
    pool: b
