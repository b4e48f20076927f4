# A pod with nodeName skips the scheduler, so it cannot wait. podgate turns the name into node affinity.
apiVersion: v1
kind: Pod
metadata:
  name: pinned
  namespace: demo
spec:
  nodeName: node01
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
