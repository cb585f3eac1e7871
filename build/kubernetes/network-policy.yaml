# Metrics name tenants, so only the monitoring namespace may read them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sluice-metrics
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sluice}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 2020
        - port: 2021
---
# Whoever can send to an aggregator can pose as any tenant.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sluice-forward
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: aggregator}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: agent}
      ports:
        - port: 24224
