# A namespace's records all reach one aggregator, so these limits hold for the whole cluster.
# The event clock lets through a backlog that was within its quota when it was written.
quotas:
  - name: system
    match_by: {kubernetes.namespace_name: kube-system}
    bucket_size: -1
default:
  group_by: [kubernetes.namespace_name]
  bucket_size: 300000
  duration: 60s
  action: drop
  clock: event
