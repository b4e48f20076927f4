# Generated from podgate/api by `python -m podgate.manifests.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: targetclusters.podgate.dev
  labels:
    app.kubernetes.io/name: podgate
spec:
  group: podgate.dev
  scope: Cluster
  names:
    kind: TargetCluster
    listKind: TargetClusterList
    plural: targetclusters
    singular: targetcluster
    categories:
    - podgate-all
    shortNames:
    - tc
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
    - name: Admission
      type: string
      jsonPath: .status.admissionStatus
    - name: Nodes
      type: string
      jsonPath: .status.readyNodes
    - name: Pods
      type: integer
      jsonPath: .status.placedPods
    - name: Joining
      type: integer
      jsonPath: .status.nodeCounts.joining
      priority: 1
    - name: Leaving
      type: integer
      jsonPath: .status.nodeCounts.leaving
      priority: 1
    - name: Cluster ID
      type: string
      jsonPath: .status.clusterID
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A place where podgate can send pods. Cluster-level constraints select it by its labels.
        type: object
        properties:
          apiVersion:
            description: The group and version of this schema.
            type: string
          kind:
            description: Always TargetCluster.
            type: string
          metadata:
            type: object
          spec:
            description: What this TargetCluster asks for.
            type: object
            properties:
              nodeSelector:
                description: The labels of a local cluster's nodes. A pod placed here gets them in its own nodeSelector.
                  Only a serverless one may leave it out.
                type: object
                additionalProperties:
                  type: string
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                maxProperties: 64
                x-kubernetes-validations:
                - message: a key is not a label key; use letters, digits, '-', '_' and '.', as in pool or example.com/pool
                  rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
              kubeconfigSecretRef:
                description: How to reach a remote cluster.
                type: object
                properties:
                  name:
                    description: A Secret in podgate-system.
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  key:
                    description: The key that holds the kubeconfig.
                    type: string
                    default: kubeconfig
                    maxLength: 253
                required:
                - name
              namespaceSelector:
                description: The namespaces that may place pods here. Absent means all for a local cluster, and
                  none for a remote one.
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
              taints:
                description: Taints that a pod's cluster-level tolerations must tolerate.
                type: array
                items:
                  type: object
                  properties:
                    key:
                      description: What a toleration must name.
                      type: string
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    value:
                      description: What a toleration with the operator Equal must also name, or the integer that
                        Gt and Lt compare.
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    effect:
                      description: NoSchedule and NoExecute keep out new pods that do not tolerate the taint. PreferNoSchedule
                        only lowers the cluster's score for them.
                      type: string
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                  required:
                  - key
                  - effect
                maxItems: 64
              unschedulable:
                description: 'Cordon the cluster: it takes no new pods, and those that run there stay.'
                type: boolean
                default: false
              clusterID:
                description: The ID that the cluster must report, or nothing is placed there. Absent means the first
                  one seen.
                type: string
                maxLength: 253
              inheritedNodeLabels:
                description: Node labels that become the cluster's own where all its nodes agree, unless metadata.labels
                  sets them.
                type: array
                default:
                - topology.kubernetes.io/region
                - topology.kubernetes.io/zone
                - kubernetes.io/arch
                - kubernetes.io/os
                items:
                  type: string
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                maxItems: 32
              serverless:
                description: The cluster makes room for each pod, so it has no nodes to check.
                type: boolean
                default: false
              growsFromZero:
                description: An autoscaler adds nodes for pending pods, so the cluster is tried even if no present
                  node could take one.
                type: boolean
                default: false
              waitForRoom:
                description: Take no pod while there is no room for it, so that it stays gated and goes to whichever
                  cluster has room first. With growsFromZero, take one pod of each kind beyond the room, for the
                  autoscaler to act on.
                type: boolean
                default: false
              tolerations:
                description: Tolerations that a pod placed here gets, such as those for the taint of another tool's
                  virtual node.
                type: array
                items:
                  type: object
                  properties:
                    key:
                      description: The taint's key. Without it, every key; the operator must then be Exists.
                      type: string
                      maxLength: 317
                    operator:
                      description: Equal, the default, compares the value. Exists takes any value. Gt and Lt take
                        a taint whose value is a greater or a lesser integer; in a toleration that pods get, they
                        need the feature gate TaintTolerationComparisonOperators.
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
                      description: How long the pod may stay once a NoExecute taint has appeared. Without it, for
                        ever.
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
                maxItems: 32
              schedulingTimeoutSeconds:
                description: How long a remote cluster has to bind a pod before the next cluster is tried.
                type: integer
                default: 60
                minimum: 1
              namespaces:
                description: For a remote cluster, the namespace there for each namespace here. Any other keeps
                  its name.
                type: object
                additionalProperties:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                maxProperties: 1024
              createNamespaces:
                description: For a remote cluster, make a pod's namespace there if it is missing. podgate never
                  deletes one.
                type: boolean
                default: false
              serviceAccounts:
                description: For a remote cluster, the service account there for each namespace/name here. Any other
                  pod runs as default, with no token.
                type: object
                additionalProperties:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                maxProperties: 1024
              priorityClasses:
                description: For a remote cluster, the priority class there for each one here. Any other pod gets
                  the target's default.
                type: object
                additionalProperties:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                maxProperties: 1024
              follow:
                description: 'For a remote cluster, what is kept there under its own name: the Services and NetworkPolicies
                  that select a pod which runs there, and the Ingresses that use such Services.'
                type: array
                items:
                  type: string
                  enum:
                  - Services
                  - NetworkPolicies
                  - Ingresses
                maxItems: 3
              allowedServiceTypes:
                description: The types beyond ClusterIP that a Service keeps when it follows. Any other becomes
                  a ClusterIP Service there.
                type: array
                items:
                  type: string
                  enum:
                  - NodePort
                  - LoadBalancer
                maxItems: 2
              routablePodIPs:
                description: The remote cluster's pod IPs can be reached from here, so pods show theirs and Services
                  send traffic there.
                type: boolean
                default: false
              failoverAfterSeconds:
                description: Fail the pods of a remote cluster that has been unreachable for this long, so that
                  their owners replace them. They may still be running there. Absent means never.
                type: integer
                minimum: 1
              abandon:
                description: 'Give a remote cluster up now: its pods fail, and deleting it no longer waits for it
                  to answer.'
                type: boolean
                default: false
            x-kubernetes-validations:
            - message: say which nodes are this cluster's, in spec.nodeSelector, or name a remote one in kubeconfigSecretRef
              rule: has(self.nodeSelector) || has(self.kubeconfigSecretRef) || self.serverless
            - message: a cluster is local or remote; drop nodeSelector or kubeconfigSecretRef
              rule: '!has(self.nodeSelector) || !has(self.kubeconfigSecretRef)'
            - message: a cluster cannot change between local and remote; delete it and create it again
              rule: has(self.kubeconfigSecretRef) == has(oldSelf.kubeconfigSecretRef)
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
              clusterID:
                description: 'What the cluster reports: its ClusterProperty if it has one, else the UID of kube-system.'
                type: string
              pinnedClusterID:
                description: The first ID seen, which the cluster must go on reporting while spec.clusterID is absent.
                type: string
              version:
                description: A remote cluster's version of Kubernetes.
                type: string
              kubeconfigSecretVersion:
                description: The resourceVersion of the kubeconfig's Secret with which a remote cluster was last
                  read. `podgate join --rotate` waits for it.
                type: string
              admissionStatus:
                description: Membership, apart from health. NotClustered with no nodes or the wrong ID, Joining
                  until a node has been Ready, then Joined. Leaving while it is cordoned or being deleted.
                type: string
                enum:
                - NotClustered
                - Joining
                - Joined
                - Leaving
              nodes:
                description: Up to 50 of its nodes, those that are not Joined first.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The node's name.
                      type: string
                    admissionStatus:
                      description: Joining until it is first Ready, then Joined even if it fails. Leaving while
                        it is cordoned or being deleted. NotClustered while the cluster reports the wrong ID.
                      type: string
                      enum:
                      - NotClustered
                      - Joining
                      - Joined
                      - Leaving
                    neverReady:
                      description: True until podgate has seen the node Ready.
                      type: boolean
                  required:
                  - name
                  - admissionStatus
                maxItems: 50
              nodeCounts:
                description: How many nodes have each admissionStatus.
                type: object
                properties:
                  total:
                    description: All the cluster's nodes.
                    type: integer
                  notClustered:
                    description: Those that are NotClustered.
                    type: integer
                  joining:
                    description: Those that are Joining.
                    type: integer
                  joined:
                    description: Those that are Joined.
                    type: integer
                  leaving:
                    description: Those that are Leaving.
                    type: integer
                required:
                - total
                - notClustered
                - joining
                - joined
                - leaving
              nodesKnownUntil:
                description: Every node created by this time has been Ready, unless nodes says otherwise. podgate
                  reads it at a restart.
                type: string
                format: date-time
              inheritedLabels:
                description: The labels that the cluster has taken over from its nodes.
                type: object
                additionalProperties:
                  type: string
              readyNodes:
                description: Ready nodes out of all, for `kubectl get`.
                type: string
              allocatable:
                description: What the nodes offer together.
                type: object
                additionalProperties:
                  type: string
              requested:
                description: What the pods on those nodes, or on their way there, request.
                type: object
                additionalProperties:
                  type: string
              placedPods:
                description: How many unfinished pods podgate has placed here.
                type: integer
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name becomes a label's value, so keep it to 63 characters
