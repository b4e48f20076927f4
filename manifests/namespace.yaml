apiVersion: v1
kind: Namespace
metadata:
  name: podgate-system
  labels:
    app.kubernetes.io/name: podgate
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
