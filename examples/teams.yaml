# A pool of 4 CPUs, and two teams that are each guaranteed 2. What one leaves idle, the other may borrow.
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  labels:
    podgate.dev/enabled: "true"
    org: research
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
  labels:
    podgate.dev/enabled: "true"
    org: research
---
apiVersion: podgate.dev/v1alpha1
kind: SharedPodQuota
metadata:
  name: research
spec:
  namespaceSelector:
    matchLabels:
      org: research
  hard:
    requests.cpu: "4"
  preemption:  # Without this, a loan is never taken back.
    noticeSeconds: 1
---
apiVersion: podgate.dev/v1alpha1
kind: PodQuota
metadata:
  name: team
  namespace: vision
spec:
  guaranteed:
    requests.cpu: "2"
---
apiVersion: podgate.dev/v1alpha1
kind: PodQuota
metadata:
  name: team
  namespace: speech
spec:
  guaranteed:
    requests.cpu: "2"
