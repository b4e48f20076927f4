# The same policy as ../keep-remote-pods.yaml. `kubectl delete -k manifests/` deletes that one, so this one is what ends
# a second try.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-remote
  labels: {app.kubernetes.io/name: podgate}
spec:
  failurePolicy: Ignore  # Once the CRD is gone, there is nothing to keep.
  paramKind: {apiVersion: podgate.dev/v1alpha1, kind: TargetCluster}
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [DELETE]
        scope: Cluster
        resources: [customresourcedefinitions]
        resourceNames: [targetclusters.podgate.dev, podbindings.podgate.dev]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        scope: Cluster
        resources: [namespaces]
        resourceNames: [podgate-system]
  validations:
    - expression: "!('podgate.dev/remote' in params.metadata.?finalizers.orValue([]))"
      reason: Forbidden
      messageExpression: >-
        'podgate has pods in the remote cluster ' + params.metadata.name + ', and needs this to reach them; ' +
        'run `podgate uninstall` to stop them and remove the rest, or apply the manifests again to go on'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-remote
  labels: {app.kubernetes.io/name: podgate}
spec:
  policyName: podgate-remote
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
