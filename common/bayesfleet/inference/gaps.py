"""Fill in the gaps that cannot change a row's posterior, so that more rows can share a plan."""

from collections import defaultdict

import numpy as np

from bayesfleet.arrays import Codes
from bayesfleet.inference.engine import Engine
from bayesfleet.model import MISSING


def without_idle_gaps(engine: Engine, target: int, codes: Codes) -> Codes:
    """A gap matters only if a chain of gaps ties it to the target, or to a table with zeros.

    Any other only scales its row's scores, as state 0 would. This is `Graph.linked` for all rows
    at once: a set of rows is the bits of an integer.
    """
    members, rows = engine.graph.members, codes.shape[1]
    missing = codes == MISSING
    missing[target] = True
    gaps = [int.from_bytes(line.tobytes()) for line in np.packbits(missing, axis=1)]
    mentions = defaultdict(list)
    for family, axes in enumerate(members):
        for member in axes:
            mentions[member].append(family)

    tied = [0] * len(members)
    wave = dict.fromkeys([target, *engine.families_with_zeros], -1)
    while wave:
        following: dict[int, int] = defaultdict(int)
        for family, reached in wave.items():
            for member in members[family]:
                if fresh := reached & gaps[member] & ~tied[member]:
                    tied[member] |= fresh
                    for other in mentions[member]:
                        following[other] |= fresh
        wave = following

    filled = codes.copy()
    for variable in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)).tolist():
        idle = (gaps[variable] & ~tied[variable]).to_bytes((rows + 7) // 8)
        filled[variable] += np.unpackbits(np.frombuffer(idle, np.uint8), count=rows).view(np.int8)
    return filled
