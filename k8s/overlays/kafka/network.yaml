apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker-to-kafka
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: worker}
  policyTypes: [Egress]
  egress:
    - ports:  # The usual ports, at any address. Add `to` for your brokers.
        - {port: 9092, endPort: 9098}
