# podgate with its certificate from cert-manager: kubectl apply -k examples/cert-manager
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../manifests
  - certificate.yaml
  - rbac.yaml
patches:
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=podgate}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-secret=podgate-issued-tls}
