apiVersion: apps/v1
kind: StatefulSet  # Each replica keeps its volume, where records wait while the database is down.
metadata:
  name: votary
spec:
  replicas: 3
  serviceName: votary
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: votary}
  template:
    metadata:
      labels: {app: votary}
    spec:
      enableServiceLinks: false  # Or the Service below sets VOTARY_PORT=tcp://...
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: votary
          image: votary
          imagePullPolicy: IfNotPresent
          args: [serve]
          env:
            - {name: VOTARY_LOG_FORMAT, value: json}
            - name: VOTARY_API_KEYS  # With it the server is closed, even before the store has a key.
              valueFrom:
                secretKeyRef: {name: votary, key: api-keys}
          envFrom:
            - secretRef: {name: votary-store}  # The bucket's URL, its credentials, and any database.
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:  # A server listens only once it has loaded the models.
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:  # The Service stops sending requests before SIGTERM. This needs Kubernetes 1.30.
              sleep: {seconds: 5}
          resources:  # To use more cores, raise the CPUs and VOTARY_WORKERS together.
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 4Gi}  # Add the size of large models; docs/operations.md has the sums.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: records, mountPath: /records}
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:  # With no database, delete this and its mount.
    - metadata: {name: records}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: votary
spec:
  selector: {app: votary}
  ports:
    - {name: http, port: 80, targetPort: http}
