"""Which topic a name stands for just now."""

from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from bayesfleet_services.worker.kafka.clients import REQUEST_SECONDS, Clients

_MOCK_CLUSTER = "mockCluster"  # librdkafka's own has no controller, which is who tells topic IDs.


class TopicIdentity(NamedTuple):
    """Brokers before Kafka 2.8 have no topic IDs, so `topic_id` can be empty."""

    cluster_id: str
    topic_id: str


class Topic:
    """Its methods block, and raise `KafkaException` if Kafka does not answer."""

    def __init__(self, clients: Clients) -> None:
        self._name, self._admin = clients.options.topic, clients.admin()

    def identify(self) -> TopicIdentity:
        self.serve_logs()
        metadata = self._admin.list_topics(self._name, timeout=REQUEST_SECONDS)
        if error := metadata.topics[self._name].error:
            raise KafkaException(error)
        cluster_id = metadata.cluster_id or ""
        return TopicIdentity(cluster_id, "" if cluster_id.startswith(_MOCK_CLUSTER) else self._id())

    def has_replaced(self, known: TopicIdentity) -> bool:
        """Whether the topic was deleted and made again."""
        try:
            return bool(known.topic_id) and self._id() != known.topic_id
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return False
            raise

    def serve_logs(self) -> None:
        """They would pile up otherwise."""
        self._admin.poll(0)

    def close(self) -> None:
        self.serve_logs()
        del self._admin  # It has no method for this.

    def _id(self) -> str:
        topics = TopicCollection([self._name])
        futures = self._admin.describe_topics(topics, request_timeout=REQUEST_SECONDS)
        uuid = futures[self._name].result().topic_id
        is_zero = not (uuid.get_most_significant_bits() or uuid.get_least_significant_bits())
        return "" if is_zero else str(uuid)
