"""Rows from a Kafka topic. `options` and `metrics` can be imported without confluent-kafka."""
