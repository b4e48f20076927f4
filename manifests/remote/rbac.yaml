apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-remote
  labels: {app.kubernetes.io/name: podgate}
rules:
  # Keep a virtual node for each remote cluster.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # Bind pods to it, and finish their deletion as a kubelet would.
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # Count the repeats of a delegate's Event, and remove the scheduler's false warning about a source.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, patch, delete]
  # Copy what a pod needs, and read the targets' kubeconfigs and the cluster's client CA.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  # See what selects a remote pod: it follows the pod, or the pod gets a warning.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses]
    verbs: [list, watch]
  # Tell a namespace from an earlier one of the same name, whose resource revisions are not its own.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Ask whether a caller may read a virtual node's logs.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podgate-remote
  labels: {app.kubernetes.io/name: podgate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podgate-remote}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
---
# The virtual nodes' heartbeats.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podgate-remote
  namespace: kube-node-lease
  labels: {app.kubernetes.io/name: podgate}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podgate-remote
  namespace: kube-node-lease
  labels: {app.kubernetes.io/name: podgate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podgate-remote}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
---
# The content and the progress of resource revisions. Their names are digests, so RBAC cannot list them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podgate-remote
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podgate-remote
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podgate-remote}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
