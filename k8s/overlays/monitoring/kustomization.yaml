# The base, with Prometheus and Grafana.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bayesfleet
resources:
  - ../../base
components:
  - ../../components/monitoring
