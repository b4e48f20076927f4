# Generated from podgate/api by `python -m podgate.manifests.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usagerules.podgate.dev
  labels:
    app.kubernetes.io/name: podgate
spec:
  group: podgate.dev
  scope: Cluster
  names:
    kind: UsageRule
    listKind: UsageRuleList
    plural: usagerules
    singular: usagerule
    categories:
    - podgate-all
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Owner
      type: string
      jsonPath: .spec.owner.kind
    - name: Pods
      type: integer
      jsonPath: .status.matchedPods
    - name: Failed
      type: integer
      jsonPath: .status.failedPods
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: What an application's pods cost, written in CEL over the pod and its owner.
        type: object
        properties:
          apiVersion:
            description: The group and version of this schema.
            type: string
          kind:
            description: Always UsageRule.
            type: string
          metadata:
            type: object
          spec:
            description: What this UsageRule asks for.
            type: object
            properties:
              podSelector:
                description: Price only pods with these labels. A pod keeps the labels that it was first judged
                  by.
                type: object
                properties:
                  matchLabels:
                    description: Labels that must all be present with these values.
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    maxProperties: 64
                    x-kubernetes-validations:
                    - message: a key is not a label key; use letters, digits, '-', '_' and '.', as in pool or example.com/pool
                      rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  matchExpressions:
                    description: Requirements that must all be met.
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The label to look at.
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        operator:
                          description: How the label is compared with the values.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: The values for In and NotIn.
                          type: array
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          maxItems: 256
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
              owner:
                description: Price only pods whose controller is of this kind, and let expressions read that object
                  as `owner`.
                type: object
                properties:
                  apiVersion:
                    description: The group and version in which the owner is read, as kubevirt.io/v1.
                    type: string
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z][-a-z0-9]*$
                  kind:
                    description: The owner's kind, as VirtualMachineInstance.
                    type: string
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                  creators:
                    description: Believe a pod's owner reference only if one of these users created the pod. With
                      none, anyone is believed.
                    type: array
                    items:
                      type: string
                      maxLength: 512
                      minLength: 1
                    maxItems: 32
                required:
                - apiVersion
                - kind
              charge:
                description: For each resource, CEL over `pod` and `owner` that gives a number or a quantity string.
                type: object
                additionalProperties:
                  type: string
                  maxLength: 4096
                  minLength: 1
                maxProperties: 16
                minProperties: 1
                x-kubernetes-validations:
                - message: unknown resource; write requests.cpu, limits.memory, or a new name such as requests.example.com/seats
                  rule: self.all(key, key.matches(r'^(pods|((requests|limits)\.)?(cpu|memory|ephemeral-storage)|(requests\.)?hugepages-[0-9]+[KMGT]i?|requests\.[^/]+/[^/]+)$'))
              replace:
                description: Charge in place of the pod's native cost of the resources in charge, not on top of
                  it. Others still count.
                type: boolean
                default: false
              oncePerOwner:
                description: Charge only the oldest running pod of each owner, as when a virtual machine has two
                  during a migration.
                type: boolean
                default: false
            required:
            - charge
            x-kubernetes-validations:
            - message: 'choose pods with podSelector or owner; podSelector: {} means all'
              rule: has(self.podSelector) || has(self.owner)
            - message: oncePerOwner needs an owner; add its apiVersion and kind
              rule: '!self.oncePerOwner || has(self.owner)'
          status:
            description: What podgate last observed.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              conditions:
                description: The standard conditions.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                      maxLength: 316
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one stable word for programs.
                      type: string
                    message:
                      description: Why, as a sentence for people.
                      type: string
                      default: ''
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation of the spec that this was computed from.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              matchedPods:
                description: How many unfinished pods this rule matches.
                type: integer
              failedPods:
                description: How many of those it cannot price, so that they are charged natively.
                type: integer
        required:
        - spec
