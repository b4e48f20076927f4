# Only what never changes is here. podgate itself sets rules, selectors, caBundle and the first webhook's
# failurePolicy, so nothing is intercepted before it runs, and applying this file again undoes none of them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podgate
  labels: {app.kubernetes.io/name: podgate}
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

  # Puts rewritten fields back, so that a second `kubectl apply` of a pod succeeds.
  - name: update.podgate.dev
    clientConfig:
      service: {namespace: podgate-system, name: podgate-webhook, port: 443, path: /restore}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: Never
    timeoutSeconds: 5
    matchConditions:
      - name: not-a-system-namespace
        expression: "!(request.namespace in ['kube-system', 'podgate-system'])"
      - name: not-podgate
        expression: request.userInfo.username != 'system:serviceaccount:podgate-system:podgate'
      # A manifest that replaces a pod brings no status, and would drop the gates or the records of any pod.
      - name: was-rewritten
        expression: >-
          !has(object.status.phase) ||
          has(oldObject.metadata.labels) && 'podgate.dev/cluster' in oldObject.metadata.labels ||
          has(oldObject.metadata.annotations) &&
          ('podgate.dev/node-name' in oldObject.metadata.annotations ||
          'podgate.dev/resolved-constraints' in oldObject.metadata.annotations)
      - name: replaced-or-constraints-change
        expression: >-
          !has(object.status.phase) || object.spec != oldObject.spec ||
          ['multicluster.admiralty.io/proxy-pod-scheduling-constraints'].exists(key,
          object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue(''))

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
