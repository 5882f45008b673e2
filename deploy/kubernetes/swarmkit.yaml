# One swarmkit with its log on a volume. Set the image, and make the Secret first:
#
#   kubectl create secret generic swarmkit \
#     --from-literal=AGENTS_TOKEN="$(openssl rand -hex 32)" --from-literal=PROMETHEUS_TOKEN="$(openssl rand -hex 32)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: swarmkit
data:
  workspace.yaml: |
    environment: production
    credentials:
      agents: {env: AGENTS_TOKEN}
      prometheus: {env: PROMETHEUS_TOKEN}
    tokens:
      - {name: agents, may: [write], secret_ref: agents}
      - {name: prometheus, may: [read], secret_ref: prometheus}
    # forward: [{endpoint: "http://jaeger-collector:4317"}]
---
apiVersion: v1
kind: Service
metadata:
  name: swarmkit
  labels: {app.kubernetes.io/name: swarmkit}
spec:
  selector: {app.kubernetes.io/name: swarmkit}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    - {name: http, port: 4319, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: swarmkit
spec:
  # Each replica would have a log of its own. For several on one log, see docs/fleet.md.
  replicas: 1
  serviceName: swarmkit
  selector:
    matchLabels: {app.kubernetes.io/name: swarmkit}
  template:
    metadata:
      labels: {app.kubernetes.io/name: swarmkit}
    spec:
      automountServiceAccountToken: false
      # The Service would otherwise add variables named SWARMKIT_*.
      enableServiceLinks: false
      # On SIGTERM it answers the requests under way, lets the followers catch up, and closes the store.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Or each start would open the state folder to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: swarmkit
          # No image is published: build the Dockerfile, and push it where your cluster can pull it.
          image: registry.example.com/swarmkit:0.1.0
          envFrom:
            - secretRef: {name: swarmkit}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: http, containerPort: 4319}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workspace, mountPath: /var/lib/swarmkit}
            - {name: config, mountPath: /var/lib/swarmkit/workspace.yaml, subPath: workspace.yaml, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: swarmkit}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: workspace
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
