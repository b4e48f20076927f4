# A quota's amounts have no type in its CRD, so that an unquoted 0.5 works. They are checked here, with their keys.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-quotas
  labels: {app.kubernetes.io/name: podgate}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
      - apiGroups: [podgate.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        scope: "*"
        resources: [podquotas, sharedpodquotas]
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || dyn(object).spec != dyn(oldObject).spec
  variables:
    - name: spec
      expression: dyn(object).spec
    - name: guaranteed
      expression: variables.spec.?guaranteed.orValue({})
    - name: keys
      expression: variables.spec.hard.map(key, key) + variables.guaranteed.filter(key, !(key in variables.spec.hard))
    - name: native
      expression: >-
        variables.keys.filter(key, key != 'count/pods' && key.matches(
        r'^(count/.+|services(\.nodeports|\.loadbalancers)?|persistentvolumeclaims|requests\.storage|configmaps|secrets|replicationcontrollers|resourcequotas|.+\.storageclass\.storage\.k8s\.io/.+)$'))
    - name: nativeInHard
      expression: variables.native.filter(key, key in variables.spec.hard)
    - name: scopes
      expression: >-
        variables.spec.?scopes.orValue([]) +
        variables.spec.?scopeSelector.?matchExpressions.orValue([]).map(entry, entry.scopeName)
    - name: podKey
      expression: >-
        r'^(pods|((requests|limits)\.)?(cpu|memory|ephemeral-storage)|(requests\.)?hugepages-[-A-Za-z0-9_.]+)$'
    # Kubernetes 1.30 has no CEL library for this format.
    - name: qualifiedName
      expression: >-
        r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
    - name: unknown
      expression: >-
        variables.keys.filter(key, !key.matches(variables.qualifiedName) || key.indexOf('/') > 253 ||
        !(key.contains('/') || key.matches(variables.podKey) || key in variables.native))
    - name: unknownInHard
      expression: variables.unknown[0] in variables.spec.hard
    - name: guesses
      expression: >-
        [variables.unknown[0].lowerAscii().replace('request.', 'requests.').replace('limit.', 'limits.')].map(key,
        [key, key + 's', key + 'ory', 'requests.' + key, key.replace('cpus', 'cpu'), key.replace('requests.', '')])[0]
        .filter(key, key.matches(variables.podKey) || variables.unknownInHard &&
        key in ['requests.storage', 'services', 'secrets', 'configmaps', 'persistentvolumeclaims'])
    - name: malformed
      expression: >-
        ['hard', 'surge', 'guaranteed'].filter(field, field in variables.spec).map(field, variables.spec[field].filter(key,
        [variables.spec[field][key]].all(amount, !(type(amount) == string ? size(amount) <= 64 && amount.trim().matches(
        r'^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$')
        : (type(amount) == int || type(amount) == double) && double(amount) >= 0.0)))
        .map(key, 'spec.' + field + '.' + key).join(', ')).filter(paths, paths != '')
    - name: strayInSurge
      expression: variables.spec.?surge.orValue({}).filter(key, !(key in variables.spec.hard) || key in variables.nativeInHard)
    - name: strayInGuaranteed
      expression: variables.native.filter(key, key in variables.guaranteed)
    # Each guaranteed key with a key of hard that is lower and means the same: cpu is short for requests.cpu.
    - name: aboveHard
      expression: >-
        variables.guaranteed.map(key, string(key)).map(key, [key] +
        (key.contains('/') ? [key] : [key, key.startsWith('requests.') ? key.substring(9) : 'requests.' + key])
        .filter(cap, cap in variables.spec.hard &&
        [[string(variables.guaranteed[key]).trim(), string(variables.spec.hard[cap]).trim()]].all(pair,
        isQuantity(pair[0]) && isQuantity(pair[1]) && quantity(pair[0]).isGreaterThan(quantity(pair[1])))))
        .filter(keys, size(keys) > 1)
    - name: ofTeam
      expression: "['guaranteed', 'weight'].filter(field, field in variables.spec)"
    - name: narrowedBy
      expression: "['scopes', 'scopeSelector', 'podSelector', 'clusters'].filter(field, field in variables.spec)"
    # The keys that a ResourceQuota would refuse under these scopes.
    - name: outOfScope
      expression: >-
        variables.spec.hard.filter(key, !key.contains('/') && variables.scopes.exists(scope,
        scope == 'VolumeAttributesClass' ? !(key in ['persistentvolumeclaims', 'requests.storage'])
        : key in variables.nativeInHard))
  validations:
    - expression: size(variables.unknown) == 0
      message: >-
        spec.hard or spec.guaranteed has an unknown resource; write names like pods, requests.cpu or
        requests.example.com/gpu
      messageExpression: >-
        (variables.unknownInHard ? 'spec.hard' : 'spec.guaranteed') + ': unknown resource ' +
        strings.quote(variables.unknown[0]) + '; write ' +
        (size(variables.guesses) > 0 ? variables.guesses[0] : variables.unknownInHard ?
        'a name like pods, requests.cpu, limits.memory, requests.example.com/gpu, services or count/jobs.batch' :
        'a name like pods, requests.cpu, limits.memory or requests.example.com/gpu')
    - expression: size(variables.strayInSurge) == 0
      message: spec.surge may name only the resources of pods that spec.hard caps
      messageExpression: >-
        'spec.surge: ' + strings.quote(variables.strayInSurge[0]) +
        ' is not a resource of pods that spec.hard caps; spell it as in spec.hard, or remove it'
    - expression: size(variables.malformed) == 0
      messageExpression: >-
        variables.malformed.join(', ') +
        ': not an amount; write zero or more with an optional suffix, as 2, 0.5, 500m or 4Gi'
    - expression: size(variables.strayInGuaranteed) == 0
      messageExpression: >-
        'spec.guaranteed: only what pods use can be guaranteed; remove ' + variables.strayInGuaranteed[0]
    - expression: size(variables.malformed) > 0 || size(variables.aboveHard) == 0
      messageExpression: >-
        variables.aboveHard.map(keys, 'spec.guaranteed.' + keys[0] + ': ' + string(variables.guaranteed[keys[0]]).trim() +
        ' is above spec.hard.' + keys[1] + ', which is ' + string(variables.spec.hard[keys[1]]).trim())[0] +
        '; lower the guarantee, or raise the cap'
    - expression: size(variables.ofTeam) == 0 || size(variables.narrowedBy) == 0
      messageExpression: >-
        'spec.' + variables.ofTeam[0] + ' is for all the pods of its namespaces; remove spec.' + variables.narrowedBy[0] +
        ', or put ' + variables.ofTeam[0] + ' in a quota of its own'
    - expression: request.kind.kind == 'PodQuota' || size(variables.nativeInHard) == 0
      messageExpression: >-
        'spec.hard: a SharedPodQuota caps only what pods use; put ' + variables.nativeInHard[0] +
        ' in a PodQuota in each namespace'
    - expression: size(variables.nativeInHard) == 0 || !(has(variables.spec.podSelector) || has(variables.spec.clusters))
      messageExpression: >-
        'spec.hard: podSelector and clusters choose pods, and cannot narrow ' + variables.nativeInHard[0] +
        '; put it in a PodQuota without them'
    - expression: size(variables.outOfScope) == 0
      messageExpression: >-
        'spec.hard: the scopes do not apply to ' + variables.outOfScope[0] + '; put it in a PodQuota without them'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-quotas
  labels: {app.kubernetes.io/name: podgate}
spec:
  policyName: podgate-quotas
  validationActions: [Deny]
---
# What a ResourceQuota accepts is accepted, but with a warning if it would cap nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-quota-hints
  labels: {app.kubernetes.io/name: podgate}
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
      - apiGroups: [podgate.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        scope: "*"
        resources: [podquotas, sharedpodquotas]
  matchConditions:
    - name: the-spec-is-new
      expression: oldObject == null || dyn(object).spec != dyn(oldObject).spec
  variables:
    - name: spec
      expression: dyn(object).spec
    - name: guaranteed
      expression: variables.spec.?guaranteed.orValue({})
    - name: keys
      expression: variables.spec.hard.map(key, key) + variables.guaranteed.filter(key, !(key in variables.spec.hard))
    - name: native
      expression: >-
        variables.keys.filter(key, key != 'count/pods' && key.matches(
        r'^(count/.+|services(\.nodeports|\.loadbalancers)?|persistentvolumeclaims|requests\.storage|configmaps|secrets|replicationcontrollers|resourcequotas|.+\.storageclass\.storage\.k8s\.io/.+)$'))
    - name: nativeInHard
      expression: variables.native.filter(key, key in variables.spec.hard)
    - name: scopes
      expression: >-
        variables.spec.?scopes.orValue([]) +
        variables.spec.?scopeSelector.?matchExpressions.orValue([]).map(entry, entry.scopeName)
    - name: uncounted
      expression: >-
        variables.keys.filter(key, key.contains('/') && !(key in variables.native) &&
        !key.matches(r'^(count/pods$|requests\.|limits\.(cpu|memory)/)') && !key.contains('.deviceclass.resource.'))
    - name: misspeltDevices
      expression: >-
        variables.keys.filter(key, key.contains('.deviceclass.resource.') && !key.startsWith('count/') &&
        (key.startsWith('requests.') ? !key.startsWith('requests.deviceclass.resource.kubernetes.io/') :
        key.startsWith('limits.') || !key.endsWith('.deviceclass.resource.k8s.io/devices')))
  validations:
    - expression: size(variables.misspeltDevices) == 0
      messageExpression: >-
        ['hard', 'guaranteed'].filter(field, variables.misspeltDevices.exists(key,
        key in variables.spec[?field].orValue({}))).map(field, 'spec.' + field).join(' and ') + ': ' +
        variables.misspeltDevices.join(', ') +
        ' counts nothing; write CLASS.deviceclass.resource.k8s.io/devices, with the name of a DeviceClass'
    - expression: size(variables.uncounted) == 0
      messageExpression: >-
        ['hard', 'guaranteed'].filter(field, variables.uncounted.exists(key,
        key in variables.spec[?field].orValue({}))).map(field, 'spec.' + field).join(' and ') + ': ' +
        variables.uncounted.join(', ') + ' counts nothing unless a UsageRule charges that name; write ' +
        variables.uncounted.map(key, key.startsWith('limits.') ? key.substring(7) :
        key.startsWith('request.') ? key.substring(8) : key).map(name, 'requests.' + name).join(', ')
    - expression: size(variables.nativeInHard) == 0 || variables.scopes.all(scope, scope == 'VolumeAttributesClass')
      messageExpression: >-
        'spec.hard: ' + variables.nativeInHard[0] + ' counts nothing under a scope of pods; put it in a PodQuota without scopes'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-quota-hints
  labels: {app.kubernetes.io/name: podgate}
spec:
  policyName: podgate-quota-hints
  validationActions: [Warn]
