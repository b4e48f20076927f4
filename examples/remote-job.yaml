# Runs in a cluster that was joined with the label region=asia. It is applied, watched and deleted here all the same.
apiVersion: batch/v1
kind: Job
metadata:
  name: report
  namespace: demo
spec:
  template:
    metadata:
      annotations:
        podgate.dev/cluster-constraints: |
          nodeSelector:
            region: asia
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [echo, done]
          resources:
            requests:
              cpu: 500m
