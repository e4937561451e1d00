# generator-N feeds worker-N. It shows what a sender of your own needs: a label, a Secret, a site.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: generator
  labels: {app.kubernetes.io/part-of: bayesfleet}
spec:
  serviceName: generator
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: generator}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: generator
        app.kubernetes.io/part-of: bayesfleet
        bayesfleet/sender: "true"
        bayesfleet/reader: "true"
    spec:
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
        - name: generator
          image: bayesfleet:0.1.0
          command: [python, -m, generate_rows]
          args:
            - --to=worker-$(POD_INDEX).worker:7412
            - --sender=/etc/bayesfleet/sender
            - --at=coordinator:7411
            - --reader=/etc/bayesfleet/reader
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sender, mountPath: /etc/bayesfleet/sender, readOnly: true}
            - {name: reader, mountPath: /etc/bayesfleet/reader, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: sender
          secret: {secretName: sender-credentials, defaultMode: 0440}
        - name: reader
          secret: {secretName: reader-credentials, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: generator
  labels: {app.kubernetes.io/part-of: bayesfleet}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: generator}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: bayesfleet}
      ports:
        - port: 7411
        - port: 7412
