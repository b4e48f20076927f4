# A busy API server queues and refuses the requests of ordinary service accounts, which share one priority level.
# These put the controller's Leases in the levels that Kubernetes keeps for its own leaders and kubelets.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: podgate-leader-election
  labels: {app.kubernetes.io/name: podgate}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: podgate, namespace: podgate-system}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [podgate-system]
          verbs: [get, create, update, patch]
---
# A virtual node that misses its heartbeats becomes NotReady, and its pods with it.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: podgate-node-heartbeats
  labels: {app.kubernetes.io/name: podgate}
spec:
  priorityLevelConfiguration: {name: node-high}
  matchingPrecedence: 400
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: podgate, namespace: podgate-system}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [kube-node-lease]
          verbs: [get, create, update, patch]
        - apiGroups: [""]
          resources: [nodes/status]
          clusterScope: true
          namespaces: ["*"]  # Left out, it is stored as null, which server-side apply takes for a conflict.
          verbs: [patch]
