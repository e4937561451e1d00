"""One question at a time."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bayesfleet.arrays import Floats
from bayesfleet.errors import InputError
from bayesfleet.inference import trust
from bayesfleet.inference.answer import Answer
from bayesfleet.inference.elimination import eliminate_logs
from bayesfleet.inference.graph import graph_of
from bayesfleet.inference.plan import make_plan
from bayesfleet.model import FittedModel

_ALL = slice(None)


class Engine:
    def __init__(self, fitted: FittedModel, cell_limit: int) -> None:
        self.fitted, self.model, self.cell_limit = fitted, fitted.model, cell_limit
        self.graph = graph_of(self.model.layout)

    @cached_property
    def tables(self) -> list[Floats]:
        layout = self.model.layout
        return [
            layout.table(self.fitted.probabilities, family).reshape(
                [self.graph.sizes[m] for m in scope]
            )
            for family, scope in enumerate(self.graph.scopes)
        ]

    def query(self, target: str | None, given: Mapping[str, object]) -> Answer:
        model, graph = self.model, self.graph
        wanted = None if target is None else model.index(target)
        evidence = {}
        for name, value in given.items():
            variable = model.index(name)
            evidence[variable] = model.variables[variable].encode(str(value))
        families = graph.ancestral([*evidence, *([] if wanted is None else [wanted])])
        factors = [
            self.tables[f][tuple(evidence.get(m, _ALL) for m in graph.scopes[f])] for f in families
        ]
        scopes = [[m for m in graph.scopes[f] if m not in evidence] for f in families]
        logs = eliminate_logs(make_plan(graph, scopes, wanted), factors)
        total = float(np.logaddexp.reduce(logs))
        if total == -math.inf:
            raise InputError("the evidence is impossible: it has probability 0")
        shares = np.exp(logs - total).tolist()
        error = trust.error_of(self.fitted.accuracy, families)
        states = () if wanted is None else model.variables[wanted].states
        return Answer(
            None if wanted is None else model.names[wanted],
            {model.names[v]: model.variables[v].states[s] for v, s in evidence.items()},
            dict(zip(states, shares, strict=False)),
            dict(zip(states, trust.posterior_bounds(shares, error), strict=False)),
            math.exp(total),
            total,
            trust.probability_bounds(total, error),
            self.fitted.tally and self.fitted.tally.rows,
            stale_sites=self.fitted.stale_sites,
        )
