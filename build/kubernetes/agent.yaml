apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluice-agent
---
# sluice watches the labels of its node's pods, and of the namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-agent
rules:
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluice-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-agent}
subjects:
  - {kind: ServiceAccount, name: sluice-agent}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sluice-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluice, app.kubernetes.io/component: agent}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "2021"}
    spec:
      serviceAccountName: sluice-agent
      terminationGracePeriodSeconds: 60
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: fluent-bit
          image: sluice
          args: [-c, /etc/sluice/fluent-bit.conf]
          workingDir: /etc/sluice
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: FORWARD_KEY
              valueFrom: {secretKeyRef: {name: sluice, key: forward-key}}
          ports:
            - {name: http, containerPort: 2020}
            - {name: metrics, containerPort: 2021}
          # The server starts only once the backlog on disk has been listed.
          startupProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1536Mi} # room for the longest line; see docs/deployment.md
          # Root owns the node's log files; none of its capabilities is needed to read them.
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/sluice, readOnly: true}
            - {name: logs, mountPath: /var/log, readOnly: true}
            - {name: state, mountPath: /var/lib/sluice}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: sluice-agent}
              - configMap: {name: sluice-agent-pipeline}
        - {name: logs, hostPath: {path: /var/log}}
        - {name: state, hostPath: {path: /var/lib/sluice, type: DirectoryOrCreate}}
