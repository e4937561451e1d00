"""Learn a graph from count tables alone."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from bayesfleet import limits
from bayesfleet.arrays import Floats
from bayesfleet.model import Layout, Model
from bayesfleet.structure.constraints import Constraints, named_parents
from bayesfleet.structure.equivalence import Arc, undecided_arcs
from bayesfleet.structure.judge import Judge, Tables
from bayesfleet.structure.options import SearchOptions
from bayesfleet.structure.orders import OrderSearch
from bayesfleet.structure.parents import ParentChooser


@dataclass(frozen=True)
class Structure:
    """A learned graph. The data cannot tell the direction of its `undecided` arcs."""

    model: Model
    undecided: tuple[Arc, ...]
    score: float
    tables: int
    requests: int

    @property
    def arcs(self) -> list[Arc]:
        graph = self.model.parents
        return [(parent, child) for child in graph for parent in graph[child]]


def search(
    model: Model,
    tables: Tables,
    weight: float,
    options: SearchOptions,
    on_tables: Callable[[int], None] = lambda _: None,
) -> Structure:
    """The best graph found over the model's variables. Its own arcs play no part.

    `weight` is that of all rows, complete or not. The same counts and options give the same graph.
    """

    def reporting(layout: Layout) -> Floats:
        on_tables(len(layout.families))
        return tables(layout)

    constraints = Constraints.of(model, options)
    judge = Judge(reporting, constraints, options.score, weight)
    random = Random(options.seed)
    orders = OrderSearch(ParentChooser(judge, constraints), constraints.required, random)

    by_name = sorted(range(len(model.names)), key=model.names.__getitem__)
    best = orders.climb(random.sample(by_name, len(by_name)))
    fruitless = 0
    while fruitless < options.patience and len(judge.verdicts) < limits.SEARCHED_TABLES:
        found = orders.climb(orders.shake(best))
        fruitless = 0 if found.beats(best) else fruitless + 1
        if not best.beats(found):
            best = found

    learned = model.with_parents(named_parents(model, best.parents))
    names = model.names
    known = [
        (names[model.index(parent)], names[model.index(child)])
        for parent, child in (*options.require, *(arc[::-1] for arc in options.forbid))
    ]
    undecided = tuple(undecided_arcs(learned.parents, known))
    return Structure(learned, undecided, best.score, len(judge.verdicts), judge.requests)
