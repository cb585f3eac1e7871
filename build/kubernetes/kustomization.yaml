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
  # A change to these renames them, which restarts the pods.
  - name: sluice-agent
    files: [agent/fluent-bit.conf]
  - name: sluice-aggregator
    files: [aggregator/fluent-bit.conf]
  # These keep their names, and running pods apply a change.
  - name: sluice-agent-pipeline
    files: [agent/pipeline.yaml]
    options: {disableNameSuffixHash: true}
  - name: sluice-aggregator-pipeline
    files: [aggregator/pipeline.yaml]
    options: {disableNameSuffixHash: true}
  - name: sluice-quotas
    files: [aggregator/quotas.yaml]
    options: {disableNameSuffixHash: true}
