# Generated from podgate/api by `python -m podgate.manifests.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podbindings.podgate.dev
  labels:
    app.kubernetes.io/name: podgate
spec:
  group: podgate.dev
  scope: Namespaced
  names:
    kind: PodBinding
    listKind: PodBindingList
    plural: podbindings
    singular: podbinding
    categories:
    - podgate-all
    shortNames:
    - pb
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.targetCluster
    - name: State
      type: string
      jsonPath: .spec.state
    - name: Delegate
      type: string
      jsonPath: .status.delegate.name
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Where podgate placed the pod of the same name, and why. It goes away with its pod.
        type: object
        properties:
          apiVersion:
            description: The group and version of this schema.
            type: string
          kind:
            description: Always PodBinding.
            type: string
          metadata:
            type: object
          spec:
            description: What this PodBinding asks for.
            type: object
            properties:
              podUID:
                description: The pod that this is about.
                type: string
              targetCluster:
                description: The cluster that was chosen for it.
                type: string
              state:
                description: Scheduled once the cluster is chosen, Bound once the pod has a node there, and Unscheduled
                  when it is no longer wanted there.
                type: string
                enum:
                - Scheduled
                - Bound
                - Unscheduled
              policyRevision:
                description: The revision of the pod's class that placed it.
                type: integer
              resourceRevision:
                description: The revision of the ConfigMaps and Secrets that it runs with, in a remote cluster.
                type: integer
            required:
            - podUID
            - targetCluster
            - state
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
              decision:
                description: Why this cluster was chosen.
                type: string
              delegate:
                description: The pod that runs in this one's place, in a remote cluster.
                type: object
                properties:
                  attempt:
                    description: Which of the pod's tries at a remote cluster this is, from 1.
                    type: integer
                  namespace:
                    description: Its namespace in the target.
                    type: string
                  name:
                    description: Its name in the target.
                    type: string
                  since:
                    description: When the attempt began.
                    type: string
                    format: date-time
                  uid:
                    description: Its UID. It stays behind a gate until this is recorded, so without one it has never
                      run.
                    type: string
                  clusterID:
                    description: The ID of the cluster that holds it.
                    type: string
                  withdrawn:
                    description: Why the attempt was given up. It is set only once the delegate can never run.
                    type: string
                required:
                - attempt
                - namespace
                - name
                - since
              attempts:
                description: The last attempts that failed, oldest first.
                type: array
                items:
                  type: object
                  properties:
                    cluster:
                      description: The cluster that was tried.
                      type: string
                    message:
                      description: Why it did not take the pod, in its own words.
                      type: string
                    time:
                      description: When the attempt was given up.
                      type: string
                      format: date-time
                  required:
                  - cluster
                  - message
                  - time
                maxItems: 10
        required:
        - spec
