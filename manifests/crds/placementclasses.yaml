# Generated from podgate/api by `python -m podgate.manifests.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementclasses.podgate.dev
  labels:
    app.kubernetes.io/name: podgate
spec:
  group: podgate.dev
  scope: Cluster
  names:
    kind: PlacementClass
    listKind: PlacementClassList
    plural: placementclasses
    singular: placementclass
    categories:
    - podgate-all
    shortNames:
    - plc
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
    - name: Strategy
      type: string
      jsonPath: .spec.cluster.strategy
    - name: Revision
      type: integer
      jsonPath: .status.policyRevision
    - name: Unscheduled
      type: integer
      jsonPath: .status.unscheduledPods
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Placement rules for the pods that have its name in the label podgate.dev/class, or whose namespace
          does.
        type: object
        properties:
          apiVersion:
            description: The group and version of this schema.
            type: string
          kind:
            description: Always PlacementClass.
            type: string
          metadata:
            type: object
          spec:
            description: What this PlacementClass asks for.
            type: object
            properties:
              namespaceSelector:
                description: The namespaces that may use this class. Absent means all.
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
              alternatives:
                description: Where this is a namespace's class, the other classes that a pod there may name in its
                  place.
                type: array
                items:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                maxItems: 64
              pod:
                description: What is added to each pod as it is created. These constraints select nodes, and the
                  pod's own still hold.
                type: object
                properties:
                  nodeSelector:
                    description: Labels that the place must have.
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    maxProperties: 64
                    x-kubernetes-validations:
                    - message: a key is not a label key; use letters, digits, '-', '_' and '.', as in pool or example.com/pool
                      rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  affinity:
                    description: Rules and wishes about the place and the pods in it.
                    type: object
                    properties:
                      nodeAffinity:
                        description: Rules on the labels and the name of the place.
                        type: object
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Where the pod may go.
                            type: object
                            properties:
                              nodeSelectorTerms:
                                description: Alternatives, of which one must match. An empty term matches nothing.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      description: Requirements on labels, which must all be met.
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
                                            - Gt
                                            - Lt
                                          values:
                                            description: One or more for In and NotIn, one integer for Gt and Lt,
                                              and otherwise none.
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
                                        - message: Exists and DoesNotExist take no values, and the other operators
                                            need them
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values)
                                            && size(self.values) > 0)
                                        - message: Gt and Lt need exactly one value
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || has(self.values) && size(self.values)
                                            == 1'
                                      maxItems: 32
                                    matchFields:
                                      description: Requirements on the name, which must all be met.
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            description: The field to look at.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the name must be the value, or must not.
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                          values:
                                            description: Exactly one name.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            maxItems: 1
                                            minItems: 1
                                        required:
                                        - key
                                        - operator
                                        - values
                                      maxItems: 32
                                maxItems: 64
                                minItems: 1
                            required:
                            - nodeSelectorTerms
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Where the pod would rather go.
                            type: array
                            items:
                              type: object
                              properties:
                                weight:
                                  description: How much a match counts, from 1 to 100.
                                  type: integer
                                  maximum: 100
                                  minimum: 1
                                preference:
                                  description: What is preferred.
                                  type: object
                                  properties:
                                    matchExpressions:
                                      description: Requirements on labels, which must all be met.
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
                                            - Gt
                                            - Lt
                                          values:
                                            description: One or more for In and NotIn, one integer for Gt and Lt,
                                              and otherwise none.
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
                                        - message: Exists and DoesNotExist take no values, and the other operators
                                            need them
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values)
                                            && size(self.values) > 0)
                                        - message: Gt and Lt need exactly one value
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || has(self.values) && size(self.values)
                                            == 1'
                                      maxItems: 32
                                    matchFields:
                                      description: Requirements on the name, which must all be met.
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            description: The field to look at.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the name must be the value, or must not.
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                          values:
                                            description: Exactly one name.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            maxItems: 1
                                            minItems: 1
                                        required:
                                        - key
                                        - operator
                                        - values
                                      maxItems: 32
                              required:
                              - weight
                              - preference
                            maxItems: 64
                      podAffinity:
                        description: Pods to share a place with.
                        type: object
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  description: The other pods. Without it, the term matches none.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                namespaces:
                                  description: Where to look for them. Without this or namespaceSelector, in the
                                    pod's own namespace.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  maxItems: 64
                                namespaceSelector:
                                  description: More namespaces to look in.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                topologyKey:
                                  description: The label whose equal values mean the same place.
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                matchLabelKeys:
                                  description: Labels in which the other pods must equal this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                                mismatchLabelKeys:
                                  description: Labels in which the other pods must differ from this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                              required:
                              - topologyKey
                              x-kubernetes-validations:
                              - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                            maxItems: 32
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            type: array
                            items:
                              type: object
                              properties:
                                weight:
                                  description: How much a match counts, from 1 to 100.
                                  type: integer
                                  maximum: 100
                                  minimum: 1
                                podAffinityTerm:
                                  description: Which pods, and what counts as the same place.
                                  type: object
                                  properties:
                                    labelSelector:
                                      description: The other pods. Without it, the term matches none.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    namespaces:
                                      description: Where to look for them. Without this or namespaceSelector, in
                                        the pod's own namespace.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      maxItems: 64
                                    namespaceSelector:
                                      description: More namespaces to look in.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    topologyKey:
                                      description: The label whose equal values mean the same place.
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    matchLabelKeys:
                                      description: Labels in which the other pods must equal this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                    mismatchLabelKeys:
                                      description: Labels in which the other pods must differ from this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                  required:
                                  - topologyKey
                                  x-kubernetes-validations:
                                  - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                    rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                              required:
                              - weight
                              - podAffinityTerm
                            maxItems: 32
                      podAntiAffinity:
                        description: Pods to keep away from.
                        type: object
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  description: The other pods. Without it, the term matches none.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                namespaces:
                                  description: Where to look for them. Without this or namespaceSelector, in the
                                    pod's own namespace.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  maxItems: 64
                                namespaceSelector:
                                  description: More namespaces to look in.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                topologyKey:
                                  description: The label whose equal values mean the same place.
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                matchLabelKeys:
                                  description: Labels in which the other pods must equal this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                                mismatchLabelKeys:
                                  description: Labels in which the other pods must differ from this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                              required:
                              - topologyKey
                              x-kubernetes-validations:
                              - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                            maxItems: 32
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            type: array
                            items:
                              type: object
                              properties:
                                weight:
                                  description: How much a match counts, from 1 to 100.
                                  type: integer
                                  maximum: 100
                                  minimum: 1
                                podAffinityTerm:
                                  description: Which pods, and what counts as the same place.
                                  type: object
                                  properties:
                                    labelSelector:
                                      description: The other pods. Without it, the term matches none.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    namespaces:
                                      description: Where to look for them. Without this or namespaceSelector, in
                                        the pod's own namespace.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      maxItems: 64
                                    namespaceSelector:
                                      description: More namespaces to look in.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    topologyKey:
                                      description: The label whose equal values mean the same place.
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    matchLabelKeys:
                                      description: Labels in which the other pods must equal this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                    mismatchLabelKeys:
                                      description: Labels in which the other pods must differ from this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                  required:
                                  - topologyKey
                                  x-kubernetes-validations:
                                  - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                    rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                              required:
                              - weight
                              - podAffinityTerm
                            maxItems: 32
                  tolerations:
                    description: The taints that do not keep the pod away.
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The taint's key. Without it, every key; the operator must then be Exists.
                          type: string
                          maxLength: 317
                        operator:
                          description: Equal, the default, compares the value. Exists takes any value. Gt and Lt
                            take a taint whose value is a greater or a lesser integer; in a toleration that pods
                            get, they need the feature gate TaintTolerationComparisonOperators.
                          type: string
                          enum:
                          - Equal
                          - Exists
                          - Gt
                          - Lt
                          - ''
                        value:
                          description: The taint's value, for Equal, or the integer to compare it with.
                          type: string
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$|^(0|-?[1-9][0-9]{0,18})$
                        effect:
                          description: The taint's effect. Without it, every effect.
                          type: string
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          - ''
                        tolerationSeconds:
                          description: How long the pod may stay once a NoExecute taint has appeared. Without it,
                            for ever.
                          type: integer
                          exclusiveMaximum: true
                          maximum: 9223372036854775808
                          minimum: -9223372036854775808
                      x-kubernetes-validations:
                      - message: a toleration needs a key, or the operator Exists to tolerate every taint
                        rule: self.?key.orValue('') != '' || self.?operator.orValue('') == 'Exists'
                      - message: the operator Exists takes no value; remove it, or use Equal
                        rule: self.?operator.orValue('') != 'Exists' || self.?value.orValue('') == ''
                      - message: tolerationSeconds needs the effect NoExecute
                        rule: '!has(self.tolerationSeconds) || self.?effect.orValue('''') == ''NoExecute'''
                      - message: Gt and Lt each need an integer of 64 bits as the value, with no leading zero
                        rule: '!(self.?operator.orValue('''') in [''Gt'', ''Lt'']) || has(self.value) && self.value.matches(''^(0|-?[1-9][0-9]{0,18})$'')
                          && string(int(self.value)) == self.value'
                      - message: only Gt and Lt take a negative value; use one of them, or remove the -
                        rule: self.?operator.orValue('') in ['Gt', 'Lt'] || !self.?value.orValue('').startsWith('-')
                    maxItems: 64
                  topologySpreadConstraints:
                    description: How evenly pods like this one are spread.
                    type: array
                    items:
                      type: object
                      properties:
                        maxSkew:
                          description: How many more of the pods one place may have than the emptiest.
                          type: integer
                          maximum: 2147483647
                          minimum: 1
                        topologyKey:
                          description: The label whose equal values mean the same place.
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        whenUnsatisfiable:
                          description: Whether the limit is a rule or a wish.
                          type: string
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                        labelSelector:
                          description: The pods to count.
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
                              - message: a key is not a label key; use letters, digits, '-', '_' and '.', as in
                                  pool or example.com/pool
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
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                    > 0)
                              maxItems: 32
                        minDomains:
                          description: With fewer places than this, the emptiest counts as having no pod.
                          type: integer
                          maximum: 2147483647
                          minimum: 1
                        nodeAffinityPolicy:
                          description: Whether places that the pod's selectors rule out are left out of the count.
                            The default is Honor.
                          type: string
                          enum:
                          - Honor
                          - Ignore
                        nodeTaintsPolicy:
                          description: Whether places with taints that the pod does not tolerate are left out. The
                            default is Ignore.
                          type: string
                          enum:
                          - Honor
                          - Ignore
                        matchLabelKeys:
                          description: Labels in which the counted pods must equal this one.
                          type: array
                          items:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxItems: 32
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      x-kubernetes-validations:
                      - message: 'minDomains needs whenUnsatisfiable: DoNotSchedule'
                        rule: '!has(self.minDomains) || self.whenUnsatisfiable == ''DoNotSchedule'''
                      - message: matchLabelKeys needs a labelSelector; add one
                        rule: '!has(self.matchLabelKeys) || has(self.labelSelector)'
                    maxItems: 16
                  labels:
                    description: Labels that the pod gets.
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    maxProperties: 64
                    x-kubernetes-validations:
                    - message: a key is not a label key; use letters, digits, '-', '_' and '.', as in pool or example.com/pool
                      rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    - message: a class cannot set keys that start with podgate.dev/ or multicluster.admiralty.io/
                        or kubernetes.io/config.; remove them
                      rule: self.all(key, !key.startsWith('podgate.dev/') && !key.startsWith('multicluster.admiralty.io/')
                        && !key.startsWith('kubernetes.io/config.'))
                  annotations:
                    description: Annotations that the pod gets.
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 4096
                    maxProperties: 64
                    x-kubernetes-validations:
                    - message: a key is not an annotation key; write one such as example.com/owner
                      rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    - message: a class cannot set keys that start with podgate.dev/ or multicluster.admiralty.io/
                        or kubernetes.io/config.; remove them
                      rule: self.all(key, !key.startsWith('podgate.dev/') && !key.startsWith('multicluster.admiralty.io/')
                        && !key.startsWith('kubernetes.io/config.'))
                  nodeName:
                    description: The one node that the pod may run on. It becomes node affinity, as a pod's own
                      nodeName does.
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              cluster:
                description: Constraints that select the pod's cluster, along with the pod's own. If present, even
                  empty, pods are placed.
                type: object
                properties:
                  nodeSelector:
                    description: Labels that the place must have.
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    maxProperties: 64
                    x-kubernetes-validations:
                    - message: a key is not a label key; use letters, digits, '-', '_' and '.', as in pool or example.com/pool
                      rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  affinity:
                    description: Rules and wishes about the place and the pods in it.
                    type: object
                    properties:
                      nodeAffinity:
                        description: Rules on the labels and the name of the place.
                        type: object
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Where the pod may go.
                            type: object
                            properties:
                              nodeSelectorTerms:
                                description: Alternatives, of which one must match. An empty term matches nothing.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      description: Requirements on labels, which must all be met.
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
                                            - Gt
                                            - Lt
                                          values:
                                            description: One or more for In and NotIn, one integer for Gt and Lt,
                                              and otherwise none.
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
                                        - message: Exists and DoesNotExist take no values, and the other operators
                                            need them
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values)
                                            && size(self.values) > 0)
                                        - message: Gt and Lt need exactly one value
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || has(self.values) && size(self.values)
                                            == 1'
                                      maxItems: 32
                                    matchFields:
                                      description: Requirements on the name, which must all be met.
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            description: The field to look at.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the name must be the value, or must not.
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                          values:
                                            description: Exactly one name.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            maxItems: 1
                                            minItems: 1
                                        required:
                                        - key
                                        - operator
                                        - values
                                      maxItems: 32
                                maxItems: 64
                                minItems: 1
                            required:
                            - nodeSelectorTerms
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Where the pod would rather go.
                            type: array
                            items:
                              type: object
                              properties:
                                weight:
                                  description: How much a match counts, from 1 to 100.
                                  type: integer
                                  maximum: 100
                                  minimum: 1
                                preference:
                                  description: What is preferred.
                                  type: object
                                  properties:
                                    matchExpressions:
                                      description: Requirements on labels, which must all be met.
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
                                            - Gt
                                            - Lt
                                          values:
                                            description: One or more for In and NotIn, one integer for Gt and Lt,
                                              and otherwise none.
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
                                        - message: Exists and DoesNotExist take no values, and the other operators
                                            need them
                                          rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values)
                                            && size(self.values) > 0)
                                        - message: Gt and Lt need exactly one value
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || has(self.values) && size(self.values)
                                            == 1'
                                      maxItems: 32
                                    matchFields:
                                      description: Requirements on the name, which must all be met.
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            description: The field to look at.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the name must be the value, or must not.
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                          values:
                                            description: Exactly one name.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            maxItems: 1
                                            minItems: 1
                                        required:
                                        - key
                                        - operator
                                        - values
                                      maxItems: 32
                              required:
                              - weight
                              - preference
                            maxItems: 64
                      podAffinity:
                        description: Pods to share a place with.
                        type: object
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  description: The other pods. Without it, the term matches none.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                namespaces:
                                  description: Where to look for them. Without this or namespaceSelector, in the
                                    pod's own namespace.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  maxItems: 64
                                namespaceSelector:
                                  description: More namespaces to look in.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                topologyKey:
                                  description: The label whose equal values mean the same place.
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                matchLabelKeys:
                                  description: Labels in which the other pods must equal this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                                mismatchLabelKeys:
                                  description: Labels in which the other pods must differ from this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                              required:
                              - topologyKey
                              x-kubernetes-validations:
                              - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                            maxItems: 32
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            type: array
                            items:
                              type: object
                              properties:
                                weight:
                                  description: How much a match counts, from 1 to 100.
                                  type: integer
                                  maximum: 100
                                  minimum: 1
                                podAffinityTerm:
                                  description: Which pods, and what counts as the same place.
                                  type: object
                                  properties:
                                    labelSelector:
                                      description: The other pods. Without it, the term matches none.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    namespaces:
                                      description: Where to look for them. Without this or namespaceSelector, in
                                        the pod's own namespace.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      maxItems: 64
                                    namespaceSelector:
                                      description: More namespaces to look in.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    topologyKey:
                                      description: The label whose equal values mean the same place.
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    matchLabelKeys:
                                      description: Labels in which the other pods must equal this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                    mismatchLabelKeys:
                                      description: Labels in which the other pods must differ from this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                  required:
                                  - topologyKey
                                  x-kubernetes-validations:
                                  - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                    rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                              required:
                              - weight
                              - podAffinityTerm
                            maxItems: 32
                      podAntiAffinity:
                        description: Pods to keep away from.
                        type: object
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that must all hold.
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  description: The other pods. Without it, the term matches none.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                namespaces:
                                  description: Where to look for them. Without this or namespaceSelector, in the
                                    pod's own namespace.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  maxItems: 64
                                namespaceSelector:
                                  description: More namespaces to look in.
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
                                      - message: a key is not a label key; use letters, digits, '-', '_' and '.',
                                          as in pool or example.com/pool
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                            > 0)
                                      maxItems: 32
                                topologyKey:
                                  description: The label whose equal values mean the same place.
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                matchLabelKeys:
                                  description: Labels in which the other pods must equal this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                                mismatchLabelKeys:
                                  description: Labels in which the other pods must differ from this one.
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxItems: 32
                              required:
                              - topologyKey
                              x-kubernetes-validations:
                              - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                            maxItems: 32
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: Terms that should hold.
                            type: array
                            items:
                              type: object
                              properties:
                                weight:
                                  description: How much a match counts, from 1 to 100.
                                  type: integer
                                  maximum: 100
                                  minimum: 1
                                podAffinityTerm:
                                  description: Which pods, and what counts as the same place.
                                  type: object
                                  properties:
                                    labelSelector:
                                      description: The other pods. Without it, the term matches none.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    namespaces:
                                      description: Where to look for them. Without this or namespaceSelector, in
                                        the pod's own namespace.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      maxItems: 64
                                    namespaceSelector:
                                      description: More namespaces to look in.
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
                                          - message: a key is not a label key; use letters, digits, '-', '_' and
                                              '.', as in pool or example.com/pool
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
                                            - message: In and NotIn need values, and Exists and DoesNotExist take
                                                none
                                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                                > 0)
                                          maxItems: 32
                                    topologyKey:
                                      description: The label whose equal values mean the same place.
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    matchLabelKeys:
                                      description: Labels in which the other pods must equal this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                    mismatchLabelKeys:
                                      description: Labels in which the other pods must differ from this one.
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxItems: 32
                                  required:
                                  - topologyKey
                                  x-kubernetes-validations:
                                  - message: matchLabelKeys and mismatchLabelKeys need a labelSelector; add one
                                    rule: has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)
                              required:
                              - weight
                              - podAffinityTerm
                            maxItems: 32
                  tolerations:
                    description: The taints that do not keep the pod away.
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The taint's key. Without it, every key; the operator must then be Exists.
                          type: string
                          maxLength: 317
                        operator:
                          description: Equal, the default, compares the value. Exists takes any value. Gt and Lt
                            take a taint whose value is a greater or a lesser integer; in a toleration that pods
                            get, they need the feature gate TaintTolerationComparisonOperators.
                          type: string
                          enum:
                          - Equal
                          - Exists
                          - Gt
                          - Lt
                          - ''
                        value:
                          description: The taint's value, for Equal, or the integer to compare it with.
                          type: string
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$|^(0|-?[1-9][0-9]{0,18})$
                        effect:
                          description: The taint's effect. Without it, every effect.
                          type: string
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          - ''
                        tolerationSeconds:
                          description: How long the pod may stay once a NoExecute taint has appeared. Without it,
                            for ever.
                          type: integer
                          exclusiveMaximum: true
                          maximum: 9223372036854775808
                          minimum: -9223372036854775808
                      x-kubernetes-validations:
                      - message: a toleration needs a key, or the operator Exists to tolerate every taint
                        rule: self.?key.orValue('') != '' || self.?operator.orValue('') == 'Exists'
                      - message: the operator Exists takes no value; remove it, or use Equal
                        rule: self.?operator.orValue('') != 'Exists' || self.?value.orValue('') == ''
                      - message: tolerationSeconds needs the effect NoExecute
                        rule: '!has(self.tolerationSeconds) || self.?effect.orValue('''') == ''NoExecute'''
                      - message: Gt and Lt each need an integer of 64 bits as the value, with no leading zero
                        rule: '!(self.?operator.orValue('''') in [''Gt'', ''Lt'']) || has(self.value) && self.value.matches(''^(0|-?[1-9][0-9]{0,18})$'')
                          && string(int(self.value)) == self.value'
                      - message: only Gt and Lt take a negative value; use one of them, or remove the -
                        rule: self.?operator.orValue('') in ['Gt', 'Lt'] || !self.?value.orValue('').startsWith('-')
                    maxItems: 64
                  topologySpreadConstraints:
                    description: How evenly pods like this one are spread.
                    type: array
                    items:
                      type: object
                      properties:
                        maxSkew:
                          description: How many more of the pods one place may have than the emptiest.
                          type: integer
                          maximum: 2147483647
                          minimum: 1
                        topologyKey:
                          description: The label whose equal values mean the same place.
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        whenUnsatisfiable:
                          description: Whether the limit is a rule or a wish.
                          type: string
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                        labelSelector:
                          description: The pods to count.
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
                              - message: a key is not a label key; use letters, digits, '-', '_' and '.', as in
                                  pool or example.com/pool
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
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                    > 0)
                              maxItems: 32
                        minDomains:
                          description: With fewer places than this, the emptiest counts as having no pod.
                          type: integer
                          maximum: 2147483647
                          minimum: 1
                        nodeAffinityPolicy:
                          description: Whether places that the pod's selectors rule out are left out of the count.
                            The default is Honor.
                          type: string
                          enum:
                          - Honor
                          - Ignore
                        nodeTaintsPolicy:
                          description: Whether places with taints that the pod does not tolerate are left out. The
                            default is Ignore.
                          type: string
                          enum:
                          - Honor
                          - Ignore
                        matchLabelKeys:
                          description: Labels in which the counted pods must equal this one.
                          type: array
                          items:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxItems: 32
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      x-kubernetes-validations:
                      - message: 'minDomains needs whenUnsatisfiable: DoNotSchedule'
                        rule: '!has(self.minDomains) || self.whenUnsatisfiable == ''DoNotSchedule'''
                      - message: matchLabelKeys needs a labelSelector; add one
                        rule: '!has(self.matchLabelKeys) || has(self.labelSelector)'
                    maxItems: 16
                  strategy:
                    description: Among equally good clusters, Spread (the default) takes the one with the least
                      share of its capacity requested, and Pack the one with the most.
                    type: string
                    enum:
                    - Spread
                    - Pack
              rollout:
                description: How changes reach the pods that are running.
                type: object
                properties:
                  evict:
                    description: Evict running pods whose cluster is no longer allowed or is Leaving, so that their
                      owners replace them.
                    type: boolean
                    default: false
                  maxUnavailable:
                    description: How many of each workload's pods may be unavailable meanwhile. A share is rounded
                      down, but is at least 1.
                    default: 25%
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number of pods from 1, or a share from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  resources:
                    description: How changes to ConfigMaps and Secrets reach their copies in remote clusters.
                    type: object
                    properties:
                      strategy:
                        description: Immediate gives all remote clusters a change at once. Staged gives it to one
                          after another, for as long as the updated pods stay Ready.
                        type: string
                        default: Immediate
                        enum:
                        - Immediate
                        - Staged
                      order:
                        description: The clusters that go first in a staged rollout. The others follow by name.
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        maxItems: 256
                      soakSeconds:
                        description: How long a cluster's pods must stay Ready before the next cluster gets the
                          change.
                        type: integer
                        default: 120
                        minimum: 1
                    default:
                      strategy: Immediate
                      soakSeconds: 120
                default:
                  evict: false
                  maxUnavailable: 25%
                  resources:
                    soakSeconds: 120
                    strategy: Immediate
              revisionHistoryLimit:
                description: How many old revisions of each line are kept, besides those that are in use.
                type: integer
                default: 10
                minimum: 0
              pinnedResourceRevisions:
                description: By namespace, the resource revision that remote copies keep, whatever the live objects
                  say.
                type: object
                additionalProperties:
                  type: integer
                  minimum: 1
                maxProperties: 1024
            default: {}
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
              policyRevision:
                description: The revision of spec.pod and spec.cluster that is in force.
                type: integer
              unscheduledPods:
                description: How many of its running pods are in a cluster that is no longer allowed or is Leaving.
                type: integer
              unscheduled:
                description: The first 20 of those.
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      description: The pod's namespace.
                      type: string
                    name:
                      description: The pod's name.
                      type: string
                    cluster:
                      description: Where it runs.
                      type: string
                    message:
                      description: Why it is no longer wanted there.
                      type: string
                    stays:
                      description: Why podgate will never evict it.
                      type: string
                  required:
                  - namespace
                  - name
                  - cluster
                  - message
                maxItems: 20
              resources:
                description: The resource revisions of up to 200 namespaces. Those that are not Complete come first.
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      description: Whose ConfigMaps and Secrets these are.
                      type: string
                    state:
                      description: Complete and Pinned mean that every cluster has the latest revision, or the pinned
                        one.
                      type: string
                      enum:
                      - Complete
                      - Progressing
                      - Halted
                      - Pinned
                      - UnknownRevision
                    message:
                      description: Where the rollout is, and what it waits for or what stopped it.
                      type: string
                    latestRevision:
                      description: The revision that the live objects made last.
                      type: integer
                    pinnedRevision:
                      description: The revision that spec.pinnedResourceRevisions asks for.
                      type: integer
                    clusters:
                      description: The remote clusters that have pods which use these objects.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            description: A remote cluster.
                            type: string
                          revision:
                            description: The resource revision that it is given.
                            type: integer
                        required:
                        - name
                        - revision
                  required:
                  - namespace
                  - state
                  - message
                maxItems: 200
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name becomes a label's value, so keep it to 63 characters
