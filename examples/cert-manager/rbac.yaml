apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podgate-issued-tls, namespace: podgate-system}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podgate-issued-tls]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podgate-issued-tls, namespace: podgate-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podgate-issued-tls}
subjects:
  - {kind: ServiceAccount, name: podgate, namespace: podgate-system}
  - {kind: ServiceAccount, name: podgate-webhook, namespace: podgate-system}
