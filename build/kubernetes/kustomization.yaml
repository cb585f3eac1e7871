# Agents on every node, which hash tenants to aggregators. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: logging
images:
  - {name: sluice, newName: registry.example.com/sluice, newTag: VERSION}
resources:
  - agent.yaml
  - aggregator.yaml
  - metrics.yaml
  - network-policy.yaml
configMapGenerator:
  - name: sluice-agent
    files: [agent/fluent-bit.conf, agent/pipeline.yaml]
  - name: sluice-aggregator
    files: [aggregator/fluent-bit.conf, aggregator/pipeline.yaml]
  # A change to the others renames them, which restarts the pods. Quotas are read again in place.
  - name: sluice-quotas
    files: [aggregator/quotas.yaml]
    options: {disableNameSuffixHash: true}
