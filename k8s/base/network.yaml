# Nothing goes in or out of the fleet's pods, but for DNS and what the other policies allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all-but-dns
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: bayesfleet}
  policyTypes: [Ingress, Egress]
  egress:
    - ports:  # To any address, since a node may run its own cache.
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: coordinator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: coordinator}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: worker}
      ports:
        - port: 7411
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {bayesfleet/reader: "true"}
      ports:
        - port: 7411
        - port: 7480
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: prometheus}
      ports:
        - port: 7480
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: worker}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:  # Gossip.
            matchLabels: {app.kubernetes.io/name: worker}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {bayesfleet/sender: "true"}
      ports:
        - port: 7412
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: prometheus}
      ports:
        - port: 7480
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: coordinator}
      ports:
        - port: 7411
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: worker}
      ports:
        - port: 7412
