# Lets podgate read the owners that the rules beside this file price pods by.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-kubevirt
rules:
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podgate-kubevirt
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podgate-kubevirt}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
