# podgate gates new pods only in namespaces that opt in. The other examples use this one.
apiVersion: v1
kind: Namespace
metadata:
  name: demo
  labels:
    podgate.dev/enabled: "true"
