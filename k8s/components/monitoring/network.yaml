apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: prometheus
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: prometheus}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: grafana}
      ports:
        - port: 9090
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: bayesfleet}
      ports:
        - port: 7480
    - ports:  # The API server, whose address differs from cluster to cluster.
        - port: 443
        - port: 6443
        - port: 8443
---
# Nothing may connect to Grafana. People reach it with `kubectl port-forward`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: grafana
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: grafana}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: prometheus}
      ports:
        - port: 9090
