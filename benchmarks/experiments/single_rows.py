"""The updates that the two counters send at one row per batch, counted without coding a message.

It is thousands of times quicker than the simulator, which a test shows it to match: exactly for
`deterministic`, and for `randomized` as the mean over its coins.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesfleet.arrays import Floats, Ints
from bayesfleet.compiled import kernel
from bayesfleet.model import FittedModel, Model
from bayesfleet.protocols.budgets import lagging_shares, unbiased_shares
from bayesfleet.protocols.settings import Settings
from bayesfleet.sampling import sample


class Census:
    """One protocol on sites that take rows in turn, with separate parent counters.

    `looser` multiplies every counter's share of ε, whatever becomes of the guarantee.
    """

    def __init__(self, model: Model, settings: Settings, sites: int, looser: float = 1.0) -> None:
        is_random = settings.protocol == "randomized"
        self._count = _randomized if is_random else _deterministic
        self.errors = looser * (unbiased_shares if is_random else lagging_shares)(model, settings)
        self._sites = sites
        self._states: dict[tuple[int, int], tuple[Floats, Floats]] = {}
        self.updates = 0.0

    def take(self, column: int, family: int, size: int, events: Ints, first_row: int) -> None:
        """Rows hit these of a family's `size` cells (column 0) or parent counters (column 1)."""
        if (column, family) not in self._states:
            self._states[column, family] = np.zeros((size, self._sites, 2)), np.zeros((size, 3))
        local, hub = self._states[column, family]
        error = self.errors[column, family]
        self.updates += self._count(events, first_row % self._sites, error, local, hub)


def count(
    network: FittedModel, censuses: Sequence[Census], sizes: Sequence[int], seed: int = 0
) -> Iterator[list[float]]:
    """Each census's updates after each of these numbers of sampled rows."""
    layout, rows, pending = network.model.layout, 0, sorted(sizes)
    for block in sample(network, pending[-1], seed):
        while len(block):
            codes, block = block.codes[:, : pending[0] - rows], block[pending[0] - rows :]
            for family, members in enumerate(layout.families):
                events, size = np.zeros(codes.shape[1], np.int64), 1
                for member in members:
                    if member == family and len(members) > 1:
                        for census in censuses:
                            census.take(1, family, size, events, rows)
                    events *= layout.cardinalities[member]
                    events += codes[member]
                    size *= layout.cardinalities[member]
                for census in censuses:
                    census.take(0, family, size, events, rows)
            rows += codes.shape[1]
            if rows == pending[0]:
                yield [census.updates for census in censuses]
                del pending[0]


@kernel
def _deterministic(events: Ints, site: int, error: float, local: Floats, hub: Floats) -> float:
    """`local` has each site's drift; `hub` has each counter's threshold, tally and total."""
    sites, updates = local.shape[1], 0
    for counter in events:
        local[counter, site, 0] += 1
        if local[counter, site, 0] > hub[counter, 0]:
            updates += 1
            hub[counter, 1] += 1
            hub[counter, 2] += local[counter, site, 0]
            local[counter, site, 0] = 0
            if hub[counter, 1] == sites:
                if hub[counter, 0] > 0:
                    updates += 2 * sites
                    for polled in range(sites):
                        hub[counter, 2] += local[counter, polled, 0]
                        local[counter, polled, 0] = 0
                threshold = np.floor(error * hub[counter, 2] / sites)
                updates += sites * (threshold > hub[counter, 0])
                hub[counter, 0], hub[counter, 1] = threshold, 0
        site = site + 1 if site + 1 < sites else 0
    return updates


@kernel
def _randomized(events: Ints, site: int, error: float, local: Floats, hub: Floats) -> float:
    """`local` has each count and its doubling value; `hub` has 1 - p, their sum and M."""
    sites, updates = local.shape[1], 0.0
    for counter in events:
        updates += 1 - hub[counter, 0]
        local[counter, site, 0] += 1
        if local[counter, site, 0] >= 2 * local[counter, site, 1]:
            updates += 1
            hub[counter, 1] += local[counter, site, 0] - local[counter, site, 1]
            local[counter, site, 1] = local[counter, site, 0]
            if hub[counter, 1] >= 2 * hub[counter, 2]:
                hub[counter, 2] = hub[counter, 1]
                level = np.floor(np.log2(max(1.0, error * hub[counter, 2] / np.sqrt(sites))))
                updates += 2 * sites * (1 - 0.5**level > hub[counter, 0])
                hub[counter, 0] = 1 - 0.5**level
        site = site + 1 if site + 1 < sites else 0
    return updates
