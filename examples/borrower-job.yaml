# Two pods of 2 CPUs. Under teams.yaml the first is within its team's guarantee, and the second borrows.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  namespace: vision
spec:
  completions: 2
  parallelism: 2
  backoffLimit: 0  # A preemption is no failure, so the Job outlives one even with no retries.
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: "2"
