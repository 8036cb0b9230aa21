apiVersion: v1
kind: Namespace
metadata:
  name: borneout
  labels:
    # The pods are not privileged, but the baseline standard forbids the unconfined profiles that bubblewrap needs.
    pod-security.kubernetes.io/enforce: privileged
---
# Workers only call out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-ingress
  namespace: borneout
spec:
  podSelector: {}
  policyTypes: [Ingress]
