"""What a query returns."""

from dataclasses import dataclass, field

from bayesfleet.model import StaleSite


@dataclass(frozen=True)
class Answer:
    """The `distribution` of `target`, and the `probability` of what is `given`.

    With probability `confidence`, the bounds contain what one pooled fit would answer. `rows` were
    counted in all. `support` is how many agree with the question in the thinnest table that the
    answer rests on. A network file knows neither.

    >>> Answer("rain", {}, {"no": 0.8, "yes": 0.2}).to_json()["distribution"]
    {'no': 0.8, 'yes': 0.2}
    """

    target: str | None = None
    given: dict[str, str] = field(default_factory=dict)
    distribution: dict[str, float] = field(default_factory=dict)
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    probability: float = 1.0
    log_probability: float = 0.0
    probability_bounds: tuple[float, float] = (1.0, 1.0)
    rows: int | None = None
    support: float | None = None
    confidence: float = 1.0
    stale_sites: tuple[StaleSite, ...] = ()
    warnings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, object]:
        """The object that `query --json` prints."""
        posterior = {
            "target": self.target,
            "distribution": self.distribution,
            "bounds": {state: list(pair) for state, pair in self.bounds.items()},
        }
        return {
            **(posterior if self.target is not None else {}),
            "given": self.given,
            "probability": self.probability,
            "log_probability": self.log_probability,
            "probability_bounds": list(self.probability_bounds),
            "rows": self.rows,
            "support": self.support,
            "confidence": self.confidence,
            "stale_sites": [site.name for site in self.stale_sites],
            "stale_since": {site.name: site.since for site in self.stale_sites},
            "warnings": list(self.warnings),
        }
