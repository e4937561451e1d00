"""Give each family its owners, so that similar families tend to share them."""

import hashlib
from collections.abc import Sequence
from random import Random

from bayesfleet.gossip.options import GossipOptions

_PRIME = 2**61 - 1
_RING_BITS = 160


def _sha1(data: bytes) -> int:
    return int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest())


class Router:
    """Min-hashes of a family's names, in one group per owner, placed on a ring of equal arcs.

    Two families of Jaccard similarity j get the same owner from a group with probability j^L.

    >>> router = Router(["a", "b", "c"], nodes=8, options=GossipOptions(owners=3))
    >>> router.owners((0, 1)) == router.owners((1, 0)), len(set(router.owners((2,))))
    (True, 3)
    """

    def __init__(self, names: Sequence[str], nodes: int, options: GossipOptions) -> None:
        self._nodes = nodes
        self._group = options.hashes
        random = Random(options.seed)
        functions = [
            (random.randrange(1, _PRIME), random.randrange(_PRIME))
            for _ in range(options.hashes * min(options.owners, nodes))
        ]
        keys = [_sha1(name.encode()) for name in names]
        self._hashes = [[(a * key + b) % _PRIME for a, b in functions] for key in keys]

    def owners(self, family: Sequence[int]) -> tuple[int, ...]:
        least = list(map(min, zip(*(self._hashes[member] for member in family), strict=True)))
        owners: list[int] = []
        for first in range(0, len(least), self._group):
            group = b"".join(each.to_bytes(8) for each in least[first : first + self._group])
            owner = _sha1(group) * self._nodes >> _RING_BITS
            while owner in owners:
                owner = (owner + 1) % self._nodes
            owners.append(owner)
        return tuple(owners)
