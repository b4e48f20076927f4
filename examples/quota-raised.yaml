# quota.yaml with room for all of deployment.yaml.
apiVersion: podgate.dev/v1alpha1
kind: PodQuota
metadata:
  name: team
  namespace: demo
spec:
  hard:
    requests.cpu: "6"
