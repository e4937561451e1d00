# Workers share out the partitions of a topic, and an autoscaler decides how many there are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bayesfleet
labels:
  - pairs: {app.kubernetes.io/part-of: bayesfleet}
resources:
  - ../../base
  - autoscaler.yaml
  - network.yaml
patches:
  - path: worker.yaml
configMapGenerator:
  - name: kafka
    literals:
      - BROKERS=kafka.kafka:9092
      - TOPIC=rows
