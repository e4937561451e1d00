"""What the two-way protocols share: they size each site's slack by the whole fleet's counts."""

from collections.abc import Collection, Mapping
from typing import Generic, TypeVar

import numpy as np

from bayesfleet.arrays import Floats
from bayesfleet.errors import InputError
from bayesfleet.model import Model
from bayesfleet.protocols.base import Directive, Hub
from bayesfleet.protocols.estimate import Estimate
from bayesfleet.protocols.settings import Settings

Member = TypeVar("Member")


class PoolingHub(Hub, Generic[Member]):
    """A site that leaves may hide more than its own counts pay for, since the others' paid too.

    That excess is `_debt`, which the rest do without until the site is back.
    """

    def __init__(self, model: Model, settings: Settings, size: int) -> None:
        if model.forget is not None:
            raise InputError(
                f"the protocol {settings.protocol} cannot keep its bound for a model with `forget`;"
                " choose forecast, exact or continuous"
            )
        self._members: dict[str, Member] = {}
        self._debts: dict[str, Floats] = {}
        self._debt = np.zeros(size)

    def estimates(self) -> Mapping[str, Estimate]:
        return {site: self.estimate(site) for site in self._members}

    def _owe(self, site: str, excess: Floats) -> None:
        self._debts[site] = np.maximum(excess, 0)
        self._debt += self._debts[site]

    def _forgive(self, site: str) -> None:
        if self._debts.pop(site, None) is not None:
            self._debt = sum(self._debts.values(), np.zeros(len(self._debt)))

    def _send(self, sites: Collection[str], payload: bytes, values: int) -> list[Directive]:
        self.updates += values * len(sites)
        return [Directive(site, payload) for site in sites]
