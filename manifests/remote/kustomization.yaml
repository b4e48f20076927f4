# The rights that remote clusters need, on top of the base. An install for quota or local pools does without them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - keep-remote-pods.yaml
