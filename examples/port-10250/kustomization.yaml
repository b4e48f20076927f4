# podgate for an API server that reaches pods only on 443 and 10250: kubectl apply -k examples/port-10250
# `podgate manifests --port 10250` prints the same. The Services and the probes find the ports by name.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../manifests
patches:
  # Both webhooks. Health and metrics are on the next port.
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=podgate}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/1, value: --port}
      - {op: replace, path: /spec/template/spec/containers/0/args/2, value: "10250"}
      - {op: replace, path: /spec/template/spec/containers/0/ports/0/containerPort, value: 10250}
      - {op: replace, path: /spec/template/spec/containers/0/ports/1/containerPort, value: 10251}
  # Remote pods' logs move from 10250 to 443. The sysctl lets a user other than root listen there.
  - target: {kind: Deployment, name: podgate-controller}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/5, value: --logs-port}
      - {op: replace, path: /spec/template/spec/containers/0/args/6, value: "443"}
      - {op: replace, path: /spec/template/spec/containers/0/ports/2/containerPort, value: 443}
      - op: add
        path: /spec/template/spec/securityContext/sysctls
        value: [{name: net.ipv4.ip_unprivileged_port_start, value: "443"}]
