apiVersion: apps/v1
kind: Deployment
metadata:
  name: podgate-webhook
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
    spec:
      serviceAccountName: podgate-webhook
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
      securityContext:
        # No runAsUser: OpenShift assigns one, and elsewhere the image's applies.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: podgate:latest
          imagePullPolicy: IfNotPresent
          args: [webhook, --port, "8443", --linger-seconds, "5"]
          env:
            - name: POD_ID
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
          ports:
            - {name: https, containerPort: 8443}
            - {name: http, containerPort: 8444}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # In memory, because private keys pass through it on their way to OpenSSL.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: podgate-webhook
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
spec:
  selector: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podgate-webhook
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: webhook}
