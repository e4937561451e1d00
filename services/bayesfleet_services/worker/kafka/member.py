"""A worker's place in its consumer group, which only shares out the partitions."""

import time
from collections.abc import Callable, Mapping

from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicPartition

from bayesfleet_services.worker.kafka.clients import POLL_SECONDS, Clients

_COMMIT_SECONDS = 5.0


class Member:
    """A consumer that reads nothing, since each partition's start is the coordinator's to say.

    `gain` and `release` are called in the polling thread. The group waits for `release`, which
    returns the offsets that were handed over. Offsets are committed only for tools that show lag.
    """

    def __init__(
        self,
        clients: Clients,
        group: str,
        gain: Callable[[list[int]], None],
        release: Callable[[list[int]], Mapping[int, int]],
    ) -> None:
        self._clients, self._topic = clients, clients.options.topic
        self._gain, self._release = gain, release
        self._next_commit, self._is_closing = 0.0, False
        self._consumer = clients.consumer(group)
        self._consumer.subscribe([self._topic], on_assign=self._assign, on_revoke=self._revoke)

    def poll(self, checkpoints: Mapping[int, int]) -> None:
        if time.monotonic() >= self._next_commit:
            self._next_commit = time.monotonic() + _COMMIT_SECONDS
            self.commit(checkpoints)
        message = self._consumer.poll(POLL_SECONDS)
        if message is not None and (error := message.error()) is not None:
            self._clients.report(error)

    def commit(self, checkpoints: Mapping[int, int]) -> None:
        if offsets := [TopicPartition(self._topic, *item) for item in checkpoints.items()]:
            try:
                self._consumer.commit(offsets=offsets, asynchronous=True)
            except KafkaException as error:
                self._clients.report(error.args[0])

    def close(self) -> None:
        self._is_closing = True
        self._consumer.close()

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        if partitions and not self._is_closing:
            self._gain([partition.partition for partition in partitions])

    def _revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions and not self._is_closing:
            self.commit(self._release([partition.partition for partition in partitions]))
