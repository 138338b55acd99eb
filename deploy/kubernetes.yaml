# Build and push the image, put its name below, and make the secret:
#   kubectl create secret generic fx-proxy --from-literal=PROXY_API_KEY=… \
#     --from-literal=AI_GATEWAY_API_KEY=… --from-literal=FX_DATABASE_URL=postgres://… \
#     --from-literal=SEARCH_PROVIDER=brave --from-literal=SEARCH_API_KEY=…
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fx-proxy
spec:
  replicas: 2
  selector:
    matchLabels: { app: fx-proxy }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: fx-proxy }
    spec:
      # 5 s to leave the service, FX_DRAIN_SECONDS for open runs, and 10 s for last events.
      terminationGracePeriodSeconds: 315
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: fx-proxy
          image: fx-proxy:0.1.0
          ports: [{ name: http, containerPort: 8787 }]
          env:
            - { name: FX_DRAIN_SECONDS, value: "300" }
            # Only the indexes are writable there, so no SQLite file can be made that would die with its pod.
            - { name: FX_DATA_DIR, value: /var/lib/fx-proxy }
            # Without either of these, the pod does not start.
            - name: FX_DATABASE_URL
              valueFrom: { secretKeyRef: { name: fx-proxy, key: FX_DATABASE_URL } }
            - name: PROXY_API_KEY
              valueFrom: { secretKeyRef: { name: fx-proxy, key: PROXY_API_KEY } }
          envFrom: [{ secretRef: { name: fx-proxy } }]
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: indexes, mountPath: /var/lib/fx-proxy/knowledge }]
      volumes: [{ name: indexes, emptyDir: {} }]
---
apiVersion: v1
kind: Service
metadata:
  name: fx-proxy
spec:
  selector: { app: fx-proxy }
  ports: [{ port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fx-proxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: fx-proxy }
