apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: coordinator
spec:
  replicas: 1  # Never more: each would hold part of the fleet, and answer for all of it.
  serviceName: coordinator
  # Otherwise a pod that refuses its model would block the update that mends it.
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/name: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: coordinator}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: bayesfleet:0.1.0
          args:
            - coordinator
            - /etc/bayesfleet/model/model.yaml
            - --listen=0.0.0.0:7411
            - --http=0.0.0.0:7480
            - --state=/var/lib/bayesfleet/state
          env:
            - {name: BAYESFLEET_CREDENTIALS, value: /etc/bayesfleet/credentials}
          ports:
            - {name: grpc, containerPort: 7411}
            - {name: https, containerPort: 7480}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/bayesfleet}
            - {name: model, mountPath: /etc/bayesfleet/model, readOnly: true}
            - {name: credentials, mountPath: /etc/bayesfleet/credentials, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: model
          configMap: {name: model}
        - name: credentials
          secret: {secretName: coordinator-credentials, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: {app.kubernetes.io/name: coordinator}
  ports:
    - {name: grpc, port: 7411, targetPort: grpc}
    - {name: https, port: 7480, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coordinator
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: coordinator}
  # Workers go on counting while it moves. Set 0 to make a node's drain wait for you.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
