"""From a topic's records to rows and counts."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from confluent_kafka import Message

from bayesfleet.counting import Counter
from bayesfleet.fleet.terms import Terms
from bayesfleet.model import Tally
from bayesfleet.rows.bad_rows import BadRow
from bayesfleet.rows.batch import Batch
from bayesfleet.rows.records import MessageEncoder
from bayesfleet_services.worker.kafka.clients import Clients
from bayesfleet_services.worker.kafka.hints import Hints
from bayesfleet_services.worker.kafka.reader import Reader, Records, offset_of
from bayesfleet_services.worker.kafka.topic import Topic, TopicIdentity


class TopicReplacedError(Exception):
    """The name now stands for another topic, whose records belong to other sites."""


class Wanted(NamedTuple):
    """A site's offsets from `start`, up to `end` if there is one."""

    site: str
    terms: Terms
    start: int
    end: int | None = None


@dataclass(frozen=True)
class Counted:
    """A bad row's position is its offset."""

    records: Records
    terms: Terms
    tally: Tally
    batch: Batch | None = None
    bad_rows: list[BadRow] = field(default_factory=list)


class Tallier:
    """Its methods block."""

    def __init__(self, clients: Clients, group: str, identity: TopicIdentity) -> None:
        self._options, self._identity = clients.options, identity
        self._topic, self._reader = Topic(clients), Reader(clients, group)
        self._tools: dict[bytes, tuple[MessageEncoder, Counter, Hints]] = {}
        self._log_ends: dict[int, int] = {}

    def read(self, wanted: Mapping[int, Wanted]) -> dict[int, Counted]:
        """The partitions that have news."""
        self._topic.serve_logs()
        found = self._reader.read({number: each.start for number, each in wanted.items()})
        news = {
            number: each
            for number, each in found.items()
            if each.end > each.start
            or each.is_past_end
            or each.log_end != self._log_ends.get(number)
        }
        self._log_ends = {number: each.log_end for number, each in found.items()}
        # The client follows a name to a new topic without a word, so ask after each read.
        if news and self._topic.has_replaced(self._identity):
            raise TopicReplacedError
        return {number: self._count(records, wanted[number]) for number, records in news.items()}

    def close(self) -> None:
        self._reader.close()
        self._topic.close()

    def _count(self, records: Records, wanted: Wanted) -> Counted:
        if wanted.end is not None:
            records.cut(wanted.end)
        terms, model, messages = wanted.terms, wanted.terms.model, records.messages
        if not messages:
            return Counted(records, terms, Tally.empty(model.layout.size))
        if terms.digest not in self._tools:
            encoder = MessageEncoder(model, self._options.topic, self._options.columns)
            self._tools = {terms.digest: (encoder, Counter(model), Hints(model))}
        encoder, counter, hints = self._tools[terms.digest]
        arrivals = None
        if model.forgets_by_arrival:
            arrivals = np.array(list(map(Message.timestamp, messages)))[:, 1] / 1000
        bad_rows: list[BadRow] = []
        values = list(map(Message.value, messages))
        batch = encoder.encode(values, now=time.time(), arrivals=arrivals, on_bad=bad_rows.append)
        bad_rows = [
            replace(
                bad,
                source=wanted.site,
                position=offset_of(messages[bad.position - 1]),
                unit="offset",
            )
            for bad in bad_rows
        ]
        hints.observe(batch, bad_rows)
        return Counted(records, terms, counter.tally(batch), batch, bad_rows)
