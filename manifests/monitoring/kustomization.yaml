# For the Prometheus Operator and Grafana's dashboard sidecar. Without them, load alerts.yaml and dashboard.json as they are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: podgate-system
resources:
  - pod-monitor.yaml
  - prometheus-rule.yaml
configMapGenerator:
  - name: podgate-dashboard
    files: [podgate.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {app.kubernetes.io/name: podgate, grafana_dashboard: "1"}
