"""A Kafka partition as a site: its counts are always those of the records before one offset."""

from dataclasses import replace

from bayesfleet.errors import InputError, UnreachableError
from bayesfleet.fleet import wire
from bayesfleet.fleet.ledger import Mark, Progress
from bayesfleet.fleet.terms import Terms
from bayesfleet.model import Model, Tally
from bayesfleet.model.change import carry_over, check_change
from bayesfleet.v1.sync_pb2 import Hello, Welcome

CHECKPOINT_SECONDS = 10.0


def partition_name(topic: str, number: int, cluster_id: str, topic_id: str) -> str:
    """A topic that is deleted and made again has new offsets, so it has new sites.

    >>> partition_name("flights", 3, "cluster", "first")
    'flights/3@f1e57ec9be40'
    """
    return f"{topic}/{number}@{wire.digest(f'{cluster_id}/{topic_id}'.encode()).hex()[:12]}"


class Partition:
    """One owner's decisions. It has no disk: the coordinator keeps counts and offset together.

    The caller reads the log from `position`, offers what it read to `count`, and passes `progress`
    to an `Uplink`, each of whose snapshots is a checkpoint. An `epoch` of 0 asks for a new one,
    which fences off any other owner and starts from the last checkpoint.
    """

    progress: Progress

    def __init__(self, run: bytes, checkpoint_every: float = CHECKPOINT_SECONDS) -> None:
        self.epoch = 0
        self.terms: Terms | None = None
        self.held: str | None = None
        self._run, self._checkpoint_every = run, checkpoint_every
        self._revision = 0
        self.checkpointed, self._checkpoint_time = 0, 0.0

    @property
    def position(self) -> int | None:
        """The next offset to read, or None while nothing may be counted."""
        return self.progress.mark.position if self.epoch and not self.held else None

    def introduce(self, hello: Hello) -> None:
        hello.partition, hello.epoch = True, self.epoch
        if self.held:
            hello.sequence = 0  # A conversation that is resumed cannot be held.

    def accept(self, welcome: Welcome, terms: Terms, now: float) -> None:
        """Take on the terms. After an `UnreachableError`, connect again, which makes a claim."""
        known, self.terms = self.terms, terms
        if welcome.HasField("checkpoint"):
            self.held = None
            self._reset(wire.read_counts(welcome.checkpoint, terms.model), welcome.mark.position)
            self.checkpointed, self._checkpoint_time = welcome.mark.position, now
        elif self.held and not welcome.mark.run:  # An operator has let it start over.
            self.held = None
            self._reset(Tally.empty(terms.model.layout.size), 0)
        elif known is not None and known.digest != terms.digest:
            self._convert(known.model, terms.model)
        self.epoch = welcome.epoch

    def lose_epoch(self) -> None:
        """The coordinator refused the epoch. Whatever was not checkpointed will be read again."""
        self.epoch = 0

    def hold(self, reason: str) -> None:
        """The log no longer leads on from the counts, and only an operator can say why."""
        self.held = reason

    def count(self, start: int, end: int, tally: Tally, terms: Terms) -> bool:
        """Add the records at offsets from `start` up to `end`, as counted under `terms`.

        False if a claim or another model came while they were being read. Nothing changes then.
        """
        if start != self.position or self.terms is None or terms.digest != self.terms.digest:
            return False
        self.progress = Progress(self.progress.tally + tally, Mark(self._run, end), self._revision)
        return True

    def take_checkpoint(self, now: float) -> bool:
        """Whether a snapshot is due. Ask only while one can be sent."""
        position = self.position
        is_early = now < self._checkpoint_time + self._checkpoint_every
        if position is None or position == self.checkpointed or is_early:
            return False
        self.checkpointed, self._checkpoint_time = position, now
        return True

    def _convert(self, old: Model, new: Model) -> None:
        try:
            check_change(old, new)
        except InputError:
            # Only the coordinator has counts that fit, such as those for an adopted graph.
            self.lose_epoch()
            raise UnreachableError("the model changed; going back to the checkpoint") from None
        tally, mark, _ = self.progress
        self._reset(replace(tally, counts=carry_over(tally.counts, old, new)), mark.position)

    def _reset(self, tally: Tally, position: int) -> None:
        self._revision += 1
        self.progress = Progress(tally, Mark(self._run, position), self._revision)
