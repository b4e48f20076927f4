apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: podgate
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: podgate}
  podMetricsEndpoints:
    - {port: http, interval: 30s}
