# The alerts read two ports, and annotations name one: the pods name sluice's, and this service Fluent Bit's.
apiVersion: v1
kind: Service
metadata:
  name: sluice-fluent-bit-metrics
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "2020", prometheus.io/path: /api/v2/metrics/prometheus}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: sluice}
  ports:
    - {name: http, port: 2020, targetPort: http}
