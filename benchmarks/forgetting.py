"""Log loss on the 2013 New York flights, predicting each day before learning it.

The model is tried as it is given, where `dep_delay` has a table for each month, and without that
arc, so that only forgetting can follow the seasons.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

import bayesfleet
from bayesfleet.counting import Counter
from bayesfleet.inference.scorecard import Scorecard
from bayesfleet.model import MISSING, FittedModel, Forgetting, Tally
from bayesfleet.rows import Batch, read_batches
from benchmarks.support import SHARED, parser, print_table

DAY = 86_400
HALF_LIVES = (None, 90, 30, 7, 2)
NIGHT = 5.5 * 3_600  # No flight is scheduled at this time of day, UTC, in summer or winter.
AFTER_THE_DATA = 2e9
UNKNOWN_BEFORE = {"dep_delay": ["arr_delay"], "arr_delay": []}


def flights_by_day(model):
    timed = replace(model, forget=Forgetting(DAY, "time_hour"))
    files = sorted((SHARED / "data").glob("flights_*.csv.gz"))
    rows = Batch.join([b for file in files for b in read_batches(file, timed, now=AFTER_THE_DATA)])
    order = rows.times.argsort(kind="stable")
    rows = Batch(rows.codes.take(order, axis=1), times=rows.times[order])
    mornings = np.flatnonzero(np.diff((rows.times - NIGHT) // DAY)) + 1
    return [rows[start:stop] for start, stop in pairwise([0, *mornings, len(rows)])]


def log_losses(model, days):
    """Every day but the first is scored by a model of the days before it."""
    counter, tally = Counter(model), Tally.empty(model.layout.size)
    cards = {name: Scorecard(model.variables[model.index(name)].states) for name in UNKNOWN_BEFORE}
    for yesterday, today in pairwise(days):
        tally += counter.tally(yesterday)
        network = bayesfleet.Network(FittedModel.from_tally(model, tally))
        for target, card in cards.items():
            known = today.codes.copy()
            known[[model.index(name) for name in UNKNOWN_BEFORE[target]]] = MISSING
            card.add(network.predict_batch(Batch(known), target), today.codes[model.index(target)])
    return [f"{card.log_loss:.4f}" for card in cards.values()]


def lines(given, days):
    seasonless = given.with_parents({**given.parents, "dep_delay": ["hour"]})
    for model in (given, seasonless):
        for half_life in HALF_LIVES:
            forget = half_life and Forgetting(half_life * DAY, "time_hour")
            yield (
                ", ".join(model.parents["dep_delay"]),
                f"{half_life} days" if half_life else "no forgetting",
                *log_losses(replace(model, forget=forget), days),
            )


def main():
    quick = parser(__doc__).parse_args().quick
    model = bayesfleet.load_model(SHARED / "data" / "flights.yaml")
    days = flights_by_day(model)[: 45 if quick else None]
    print(f"{sum(map(len, days)):,} flights on {len(days)} days; log loss in nats a flight\n")
    header = ["Parents of `dep_delay`", "Half-life", "`dep_delay`, before departure", "`arr_delay`"]
    print_table(header, lines(model, days))


if __name__ == "__main__":
    main()
