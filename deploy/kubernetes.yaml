# Workers from the image that deploy/Dockerfile builds. Its config needs `listen = "0.0.0.0:9464"` under [admin].
#
#   kubectl create secret generic shop-broker --from-file=url=FILE_THAT_HOLDS_THE_AMQP_URL
#   kubectl apply --filename deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: shop }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shop }
    spec:
      # Longer than `drain_timeout`, which is 30 s.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: leveret
          image: registry.example/shop:1.0.0
          env:
            - name: AMQP_URL
              valueFrom:
                secretKeyRef: { name: shop-broker, key: url }
            - { name: LEVERET_STATE_DIR, value: /var/lib/leveret/state }
          ports:
            - { name: admin, containerPort: 9464 }
          # /healthz ignores the broker, so an outage there restarts no running worker.
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          # A rollout goes on only once the new pod consumes every queue.
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            # Handlers get half of this, unless the config sets `guest_memory`.
            limits: { memory: 1Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/leveret }
      volumes:
        # A deploy or a rollback lasts through restarts of the container. A new pod starts from the image.
        - { name: state, emptyDir: {} }
