# To use an issuer that you have, keep only the last object and change its issuerRef.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: podgate-self-signed, namespace: podgate-system}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: podgate-ca, namespace: podgate-system}
spec:
  isCA: true
  commonName: podgate-ca
  duration: 87600h
  secretName: podgate-ca
  issuerRef: {name: podgate-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: podgate-ca, namespace: podgate-system}
spec:
  ca: {secretName: podgate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: podgate, namespace: podgate-system}
spec:
  dnsNames: [podgate-webhook.podgate-system.svc, podgate-controller.podgate-system.svc]
  duration: 8760h
  secretName: podgate-issued-tls
  issuerRef: {name: podgate-ca}
