quotas:
  - name: silenced
    description: Passes nothing
    match_by: {kubernetes.namespace_name: checkout}
    group_by: [kubernetes.namespace_name]
    bucket_size: 0
    duration: 60s
    action: drop
default: {group_by: [kubernetes.namespace_name], bucket_size: 100000, duration: 60s, action: drop}
