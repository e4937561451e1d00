"""Records from exactly the offsets asked for, with every offset accounted for."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby

from confluent_kafka import KafkaError, Message, TopicPartition

from bayesfleet import limits
from bayesfleet_services.worker.kafka.clients import POLL_SECONDS, REQUEST_SECONDS, Clients


@dataclass
class Records:
    """All that a partition has at offsets from `start` up to `end`. Its log ends at `log_end`.

    Compaction and transactions leave offsets without a record. `is_lost` means that Kafka deleted
    these offsets, and `is_past_end` that the log is shorter than `start`.
    """

    start: int
    end: int
    log_end: int = 0
    messages: list[Message] = field(default_factory=list)
    is_lost: bool = False
    is_past_end: bool = False

    def cut(self, end: int) -> None:
        del self.messages[bisect_left(self.messages, end, key=offset_of) :]
        self.end = min(self.end, end)


def offset_of(message: Message) -> int:
    return message.offset() or 0


class Reader:
    """A consumer that joins no group, so that only its caller decides what it reads."""

    def __init__(self, clients: Clients, group: str) -> None:
        self._clients, self._topic = clients, clients.options.topic
        self._consumer = clients.consumer(group)
        self._positions: dict[int, int | None] = {}

    def read(self, positions: Mapping[int, int]) -> dict[int, Records]:
        """What comes within a moment for each partition, from the offset given for it."""
        self._follow(positions)
        found = {number: Records(start, start) for number, start in positions.items()}
        failed: dict[int, KafkaError] = {}
        messages = self._consumer.consume(limits.KAFKA_BATCH_RECORDS, POLL_SECONDS)
        for is_event, run in groupby(messages, _is_event):
            for number, group in groupby(run, Message.partition):
                part = list(group)
                records = None if number is None or number in failed else found.get(number)
                if is_event:
                    self._take_events(part, records, failed)
                elif records is not None:
                    records.messages += part
                    records.end = offset_of(part[-1]) + 1
        for number, records in found.items():
            records.log_end = self._watermarks(number, cached=True)[1]
            # After an error the client may stop, or skip what it could not decode.
            self._positions[number] = None if number in failed else records.end
        for number, error in failed.items():
            if error.code() != KafkaError._AUTO_OFFSET_RESET:
                self._clients.report(error)
            elif found[number].start == found[number].end:
                self._explain_range(number, found[number], error)
        return found

    def close(self) -> None:
        self._consumer.close()

    def _take_events(
        self, events: list[Message], records: Records | None, failed: dict[int, KafkaError]
    ) -> None:
        for event in events:
            error, number = event.error(), event.partition()
            assert error is not None
            is_end = error.code() == KafkaError._PARTITION_EOF
            if records is None or number is None or number in failed:
                if not is_end:
                    self._clients.report(error)
            elif is_end:
                records.end = max(records.end, offset_of(event))  # Past transactions' markers.
            else:
                failed[number] = error

    def _explain_range(self, number: int, records: Records, error: KafkaError) -> None:
        log_start, records.log_end = self._watermarks(number, cached=False)
        if records.start < log_start:
            records.end, records.is_lost = log_start, True
        elif records.start > records.log_end >= 0:
            records.is_past_end = True
        else:
            self._clients.report(error)

    def _watermarks(self, number: int, *, cached: bool) -> tuple[int, int]:
        partition = TopicPartition(self._topic, number)
        return self._consumer.get_watermark_offsets(partition, REQUEST_SECONDS, cached) or (-1, -1)

    def _follow(self, positions: Mapping[int, int]) -> None:
        """Start anew each fetch that is out of place, since `seek` needs one that is running."""
        known, topic = self._positions, self._topic
        if old := [n for n in known if n not in positions or positions[n] != known[n]]:
            self._consumer.incremental_unassign([TopicPartition(topic, n) for n in old])
        self._positions = {n: None for n in known if n not in old}
        if new := positions.keys() - self._positions.keys():
            self._consumer.incremental_assign([TopicPartition(topic, n, positions[n]) for n in new])
        self._positions = dict.fromkeys(positions)  # Unknown until the read has ended well.


def _is_event(message: Message) -> bool:
    return message.error() is not None
