"""A small model, and ways to read bytes against it."""

from bayesfleet.model import Model, Variable
from bayesfleet.rows import Batch, read_batches

NOW = 1_800_000_000.0
FIELD = Variable("field", ("north", "south", "Orléans, FR"))
RAIN = Variable.binned("rain", [0.3, 2.5, 1000])
GRADE = Variable("grade", ("1", "2", "2.5"))
CROPS = Model((FIELD, RAIN, GRADE))


def read(source, model=CROPS, **options):
    return Batch.join(list(read_batches(source, model, now=NOW, **options)))


def rows(source, model=CROPS, **options):
    batches = read_batches(source, model, now=NOW, **options)
    return [row for batch in batches for row in batch.codes.T.tolist()]
