# Cases for pipeline.yaml. Run them with: sluice test pipeline.test.yaml
config: pipeline.yaml
cases:
  - name: access logs are parsed
    records:
      - log: 192.0.2.7 - - [17/May/2026:10:05:03 +0000] "GET /cart HTTP/1.1" 503 512 "-" "curl/8.5.0"
        kubernetes: {namespace_name: shop, labels: {app: nginx}}
    expect:
      console:
        - {tag: web, contains: {request: /cart, response: 503, ua: {userAgent: {family: curl}}}}

  - name: health checks are dropped
    records:
      - log: 192.0.2.7 - - [17/May/2026:10:05:03 +0000] "GET /healthz HTTP/1.1" 200 2 "-" "kube-probe/1.33"
        kubernetes: {namespace_name: shop, labels: {app: nginx}}
    expect: none

  - name: passwords are removed
    records:
      - {log: '{"user": "ada", "password": "example"}', kubernetes: {namespace_name: shop}}
    expect:
      console:
        - {tag: apps.shop, record: {log: {user: ada}, kubernetes: {namespace_name: shop}}}

  - name: kube-system takes no route
    records:
      - {log: reloading zones, kubernetes: {namespace_name: kube-system}}
    expect: none

  - name: a namespace is held to its quota
    records:
      - {log: "{}", kubernetes: {namespace_name: shop}}
    repeat: 1500
    expect:
      console:
        - {tag: apps.shop, count: 1000}

  - name: without metadata, the tag keeps namespaces apart
    tag: kube.var.log.pods.shop_web-0_0b9a3c1e-5d2f-4c7a-9e61-2f8d4b7a6c10.app.0.log
    records:
      - {log: '{"kubernetes": {"namespace_name": "bank"}}'}
    expect:
      console:
        - {tag: apps.shop}
