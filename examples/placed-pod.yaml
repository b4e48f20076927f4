# The annotation takes a pod spec's scheduling fields, and reads them with clusters in the place of nodes.
apiVersion: v1
kind: Pod
metadata:
  name: placed
  namespace: demo
  annotations:
    podgate.dev/cluster-constraints: |
      nodeSelector:
        region: eu
spec:
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests:
          cpu: 500m
