# yaml-language-server: $schema=../docs/sluice.schema.json
# A pipeline file, as Config_File names it. It needs no server, so it also serves to try the command:
#   sluice explain -c pipeline.yaml records.jsonl
#   sluice test pipeline.test.yaml
throttle:
  default: {group_by: [kubernetes.namespace_name], bucket_size: 1000, duration: 60s, action: drop}
routes:
  - name: web
    match:
      - {namespaces: [kube-system], negate: true}
      - {labels: {app: nginx}}
    tag: web
    processors:
      - {type: grok, field: log, pattern: "%{COMBINEDAPACHELOG}"}
      - {type: convert, field: response, to: int}
      - {type: drop, if: 'request == "/healthz"'}
      - {type: user_agent, field: agent, destination: ua}
  # A record without metadata has no labels, and so comes here. Its namespace is read from the tag.
  - name: apps
    match:
      - {namespaces: [kube-system], negate: true}
      - {labels: {app: nginx}, negate: true}
    tag: apps.$kubernetes['namespace_name']
    processors:
      - {type: parse_json, field: log}
      - {type: modify, remove: [log.password]}
default_route: drop
outputs:
  - {name: console, type: file, path: "-"}
