# Only what never changes is here. podgate itself sets rules, namespace selectors, caBundle and the first
# webhook's failurePolicy, so nothing is intercepted before it runs, and applying this file again undoes none of them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podgate
  labels: {app.kubernetes.io/name: podgate}
  # Or AKS adds terms to every namespaceSelector, which the controller would take out again.
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:
  # Gates new pods. Its namespaceSelector, set in one write with its rules, leaves out kube-system and podgate-system.
  # A match condition would make the API server convert every new pod for CEL.
  - name: create.podgate.dev
    clientConfig:
      service: {namespace: podgate-system, name: podgate-webhook, port: 443, path: /mutate}
    admissionReviewVersions: [v1]
    sideEffects: None
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 10

  # Puts back what podgate wrote, so that a second `kubectl apply` of a pod succeeds, or a write of a whole field.
  # Like the guards, it has three entries: for the gated namespaces, and for two labels elsewhere.
  - name: update.podgate.dev
    clientConfig:
      service: {namespace: podgate-system, name: podgate-webhook, port: 443, path: /restore}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: Never
    timeoutSeconds: 5
    matchConditions: &puts-back
      - name: not-a-system-namespace
        expression: "!(request.namespace in ['kube-system', 'podgate-system'])"
      # A manifest that replaces a pod brings no status. Whoever may release a pod means it, in any other write that
      # takes away a gate or a finalizer of podgate's. The test for podgate itself is no condition of its own, because
      # the API server evaluates every condition, and this one would ask the authorizer about each release.
      - name: drops-what-podgate-wrote
        expression: |-
          request.userInfo.username != 'system:serviceaccount:podgate-system:podgate' && (!has(object.status.phase) || (
            oldObject.spec.?schedulingGates.orValue([]).exists(gate,
              gate.name.startsWith('podgate.dev/') && !(gate in object.spec.?schedulingGates.orValue([]))) ||
            oldObject.metadata.?finalizers.orValue([]).exists(name,
              name.startsWith('podgate.dev/') && !(name in object.metadata.?finalizers.orValue([])))
            ? !authorizer.group('podgate.dev').resource('podgates').name('default').check('release').allowed()
            : oldObject.metadata.?labels.orValue({}).exists(key,
                key.startsWith('podgate.dev/') && !(key in object.metadata.?labels.orValue({}))) ||
              oldObject.metadata.?annotations.orValue({}).exists(key,
                key.startsWith('podgate.dev/') && !(key in object.metadata.?annotations.orValue({}))) ||
              ('podgate.dev/cluster' in oldObject.metadata.?labels.orValue({}) ||
                'podgate.dev/node-name' in oldObject.metadata.?annotations.orValue({}) ||
                'podgate.dev/resolved-constraints' in oldObject.metadata.?annotations.orValue({})) &&
              (object.spec != oldObject.spec ||
                ['multicluster.admiralty.io/proxy-pod-scheduling-constraints'].exists(key,
                  object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue('')))))

  - name: update-guarded.podgate.dev
    objectSelector:
      matchExpressions:
        - {key: podgate.dev/guarded, operator: Exists}
    clientConfig:
      service: {namespace: podgate-system, name: podgate-webhook, port: 443, path: /restore}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: Never
    timeoutSeconds: 5
    matchConditions: *puts-back

  - name: update-delegate.podgate.dev
    objectSelector:
      matchExpressions:
        - {key: podgate.dev/origin, operator: Exists}
        - {key: podgate.dev/guarded, operator: DoesNotExist}
    clientConfig:
      service: {namespace: podgate-system, name: podgate-webhook, port: 443, path: /restore}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: Never
    timeoutSeconds: 5
    matchConditions: *puts-back

  # Answers the controller's dry run on podgate/default, which shows that the API server reaches the webhook.
  - name: probe.podgate.dev
    clientConfig:
      service: {namespace: podgate-system, name: podgate-webhook, port: 443, path: /probe}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 5
    matchConditions:
      # Real writes to the PodGate must work while the webhook is down.
      - name: dry-run
        expression: has(request.dryRun) && request.dryRun
