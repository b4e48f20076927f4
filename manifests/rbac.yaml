# The controller's account. The guards exempt it by name.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podgate
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate
  labels: {app.kubernetes.io/name: podgate}
rules:
  # Count pods, release them, and say why they wait.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Know which pods a workload wants: for its replacements, and for its groups' sizes.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io, scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  # Charge pods for their DRA devices.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims]
    verbs: [list, watch]
  # Tell whether an owner would now make a pod that fits, in place of one that never can.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get]
  # Move pods, for a class with rollout.evict, within their workloads' sizes.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [replicationcontrollers/scale]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments/scale, replicasets/scale, statefulsets/scale]
    verbs: [get]
  # Choose victims that their budgets let go, and see that a whole group may go before its first member is evicted.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Read native quotas, and keep those that PodQuotas own.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch, create, patch, delete]
  # Mirror each shared quota in the namespaces that it covers.
  - apiGroups: [podgate.dev]
    resources: [podquotas]
    verbs: [create, delete]
  # Work out where a pod can run.
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csistoragecapacities, storageclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # Tell which cluster this is.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [about.k8s.io]
    resources: [clusterproperties]
    resourceNames: [cluster.clusterset.k8s.io, id.k8s.io]
    verbs: [get]
  # podgate's own resources.
  - apiGroups: [podgate.dev]
    resources: [placementclasses, podgates, podquotas, sharedpodquotas, targetclusters, usagerules]
    verbs: [get, list, watch, patch]
  - apiGroups: [podgate.dev]
    resources:
      - placementclasses/status
      - podgates/status
      - podquotas/status
      - sharedpodquotas/status
      - targetclusters/status
      - usagerules/status
    verbs: [patch]
  - apiGroups: [podgate.dev]
    resources: [podgates]
    verbs: [create]
  - apiGroups: [podgate.dev]
    resources: [podbindings]
    verbs: [get, list, watch, create, update, delete]
  # Publish the CA, and set what is intercepted.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podgate]
    verbs: [get, list, watch, patch]
  # Keep the policies to the namespaces that are gated.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [podgate-guard-pods, podgate-guard-surge, podgate-placement-at-creation]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podgate
  labels: {app.kubernetes.io/name: podgate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podgate}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podgate
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate}
# RBAC cannot limit `create` by name, so it has rules of its own.
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podgate-tls]
    verbs: [get, list, watch, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podgate]
    verbs: [get, patch]
  # Keep the history of each class, and the back-offs of workloads that did not start.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podgate
  namespace: podgate-system
  labels: {app.kubernetes.io/name: podgate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podgate}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
---
# Whoever may view a namespace may read its quotas and bindings. As with ResourceQuota, `edit` and `admin` may not change them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-view
  labels:
    app.kubernetes.io/name: podgate
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [podgate.dev]
    resources: [podbindings, podquotas]
    verbs: [get, list, watch]
