# A ResourceQuota's spec, but a pod that does not fit waits instead of being refused.
apiVersion: podgate.dev/v1alpha1
kind: PodQuota
metadata:
  name: team
  namespace: demo
spec:
  hard:
    requests.cpu: "2"
