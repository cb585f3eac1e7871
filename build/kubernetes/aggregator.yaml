# Headless, so that DNS lists each pod. The port's name makes the SRV name _forward._tcp.
apiVersion: v1
kind: Service
metadata:
  name: sluice-aggregator
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: aggregator}
  ports:
    - {name: forward, port: 24224, targetPort: forward}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluice-aggregator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: aggregator}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice-aggregator
spec:
  serviceName: sluice-aggregator
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: aggregator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: aggregator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "2021"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: aggregator}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fluent-bit
          image: sluice
          args: [-c, /etc/sluice/fluent-bit.conf]
          workingDir: /etc/sluice
          env:
            - name: FORWARD_KEY
              valueFrom: {secretKeyRef: {name: sluice, key: forward-key}}
            - name: MONGO_URI
              valueFrom: {secretKeyRef: {name: sluice, key: mongo-uri}}
          ports:
            - {name: forward, containerPort: 24224}
            - {name: http, containerPort: 2020}
            - {name: metrics, containerPort: 2021}
          # No probe looks at MongoDB: during its outage an aggregator must go on taking records.
          startupProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sluice, readOnly: true}
            - {name: state, mountPath: /var/lib/sluice}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: sluice-aggregator}
              - configMap: {name: sluice-aggregator-pipeline}
              - configMap: {name: sluice-quotas}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi} # queue_limit, storage.total_limit_size, and the tenth that queues leave free
