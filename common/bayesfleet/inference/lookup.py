"""Tables laid out so that many rows can each pick their own cells."""

from dataclasses import dataclass

import numpy as np

from bayesfleet.arrays import Codes, Floats
from bayesfleet.inference.elimination import logarithm
from bayesfleet.model import MISSING

_SHORT_POSITIONS = np.iinfo(np.int16).max


@dataclass(frozen=True, eq=False)
class Lookup:
    """The last axis of `table` runs over the joint values of `keys`, the last varying fastest.

    A key is a variable with its number of values. `origin` is where all of them have state 0.

    >>> lookup = Lookup.of(np.array([0.2, 0.8]), members=(0,), keyed={0}, gapped=True)
    >>> lookup.pick(np.array([[1, MISSING, 0]])).tolist()
    [0.8, 1.0, 0.2]
    """

    table: Floats
    keys: tuple[tuple[int, int], ...]
    origin: int = 0

    @classmethod
    def of(cls, table: Floats, members: tuple[int, ...], keyed: set[int], gapped: bool) -> "Lookup":
        """If the child is `gapped`, `MISSING` picks a 1, which drops the table from that row."""
        free = [axis for axis, member in enumerate(members) if member not in keyed]
        fixed = [axis for axis, member in enumerate(members) if member in keyed]
        if gapped:
            table = np.concatenate([np.ones_like(table[..., :1]), table], axis=-1)
        keys = tuple((members[axis], table.shape[axis]) for axis in fixed)
        table = table.transpose(free + fixed)
        flat = np.ascontiguousarray(table.reshape(*table.shape[: len(free)], -1))
        return cls(flat, keys, -MISSING if gapped else 0)

    @property
    def positions(self) -> int:
        return int(self.table.shape[-1])

    def in_logs(self) -> "Lookup":
        return Lookup(logarithm(self.table), self.keys, self.origin)

    def joined(self, other: "Lookup", times: np.ufunc) -> "Lookup":
        """One lookup that does the work of two with the same free axes."""
        table = times(self.table[..., :, None], other.table[..., None, :])
        origin = self.origin * other.positions + other.origin
        return Lookup(table.reshape(*table.shape[:-2], -1), self.keys + other.keys, origin)

    def pick(self, codes: Codes) -> Floats:
        """The free axes, then one along the rows if there are any keys."""
        if not self.keys:
            return self.table[..., 0]
        narrow = self.positions <= _SHORT_POSITIONS
        position = codes[self.keys[0][0]].astype(np.int16 if narrow else np.int32)
        for variable, values in self.keys[1:]:
            position *= values
            position += codes[variable]
        if self.origin:
            position += self.origin
        picked: Floats = self.table.take(position, axis=-1)
        return picked
