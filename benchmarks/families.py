"""Candidate families for the scoring benchmarks."""

from random import Random

from bayesfleet.model import Layout, Model


def random_families(model: Model, count: int, fewest_parents: int, most_parents: int) -> Layout:
    """Each number of parents is equally likely, and so is each variable."""
    random, variables = Random(0), range(len(model.variables))
    sizes = (1 + random.randint(fewest_parents, most_parents) for _ in range(count))
    families = tuple(tuple(random.sample(variables, size)) for size in sizes)
    return Layout(model.layout.cardinalities, families)
