apiVersion: apps/v1
kind: Deployment
metadata:
  name: podgate-controller
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: controller}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: controller}
    spec:
      serviceAccountName: podgate
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: controller}
      securityContext:
        # No runAsUser: OpenShift assigns one, and elsewhere the image's applies.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: podgate:latest
          imagePullPolicy: IfNotPresent
          # Firewalls let an API server reach the kubelet's port, so the virtual nodes use the same one.
          args: [controller, --port, "8443", --linger-seconds, "5", --logs-port, "10250"]
          env:
            - name: POD_ID
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            - name: POD_IP
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: status.podIP}
          ports:
            - {name: https, containerPort: 8443}
            - {name: http, containerPort: 8444}
            - {name: logs, containerPort: 10250}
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
            # See docs/performance.md. No CPU limit, since a throttled leader could lose its Lease.
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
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
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podgate-controller
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: controller}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: podgate, app.kubernetes.io/component: controller}
