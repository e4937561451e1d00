"""What people would do without a protocol: send the rows, or send exact counts now and then."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayesfleet.model import Model, Tally
from bayesfleet.protocols import exact
from bayesfleet.protocols.base import Hub, Site
from bayesfleet.protocols.settings import Settings
from bayesfleet.rows.batch import Batch


class RowPacker:
    """Packs a batch into as few bits as its states need, then with Zstandard if that helps."""

    def __init__(self, model: Model) -> None:
        self._states = np.array(model.layout.cardinalities)
        self._codec = pa.Codec("zstd")

    def pack(self, batch: Batch) -> bytes:
        incomplete = bool(batch.codes.min() < 0)
        widths = np.frexp(self._states - 1 + incomplete)[1]
        # A plane holds one bit of one variable, so that a rare state makes a run of zeros.
        variables, bits = np.nonzero(np.arange(widths.max()) < widths[:, np.newaxis])
        codes = batch.codes[variables] + incomplete
        planes = codes >> bits.astype(codes.dtype)[:, np.newaxis] & 1
        numbers = [column for column in (batch.weights, batch.times) if column is not None]
        plain = b"".join(part.tobytes() for part in (np.packbits(planes), *numbers))
        squeezed: bytes = self._codec.compress(plain, asbytes=True)
        flags = incomplete + 2 * (len(squeezed) < len(plain))
        return bytes([flags]) + min(plain, squeezed, key=len)


@dataclass(frozen=True)
class Periodic:
    """The `exact` protocol, shown only every `period`-th batch of each site. It has no bound."""

    period: int

    def make_hub(self, model: Model, settings: Settings) -> Hub:
        return exact.make_hub(model, settings)

    def make_site(self, model: Model, settings: Settings, name: str, tally: Tally) -> Site:
        return _PeriodicSite(exact.make_site(model, settings, name, tally), self.period)


class _PeriodicSite(Site):
    def __init__(self, site: Site, period: int) -> None:
        self._site, self._period, self._batches = site, period, 0

    def observe(self, tally: Tally) -> bytes | None:
        self._batches += 1
        if self._batches % self._period:
            return None
        report = self._site.observe(tally)
        self.updates = self._site.updates
        return report
