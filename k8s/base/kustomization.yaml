apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bayesfleet
labels:
  - pairs: {app.kubernetes.io/part-of: bayesfleet}
    includeTemplates: true
resources:
  - namespace.yaml
  - coordinator.yaml
  - worker.yaml
  - network.yaml
configMapGenerator:
  # Its name ends in a hash of the file, so a changed model restarts the coordinator.
  - name: model
    files: [model.yaml]
