# It is within its team's guarantee in teams.yaml, so it takes back what borrower-job.yaml has borrowed.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: transcribe
  namespace: speech
spec:
  selector:
    matchLabels:
      app: transcribe
  template:
    metadata:
      labels:
        app: transcribe
    spec:
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: "2"
