# `podgate manifests` and `podgate run --install` read this list without kustomize, so keep to plain files.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds/podgates.yaml
  - crds/podquotas.yaml
  - crds/sharedpodquotas.yaml
  - crds/usagerules.yaml
  - crds/targetclusters.yaml
  - crds/placementclasses.yaml
  - crds/podbindings.yaml
  - rbac.yaml
  - webhook-rbac.yaml
  - flow-schemas.yaml
  - webhook.yaml
  - controller.yaml
  - quota-policies.yaml
  - guards.yaml
  - policies.yaml
  - keep-remote-pods.yaml
  - resize.yaml
  - webhook-configuration.yaml
