"""Predictions as the columns that users get."""

import numpy as np
import pyarrow as pa

from bayesfleet.errors import InputError
from bayesfleet.inference.prediction import Prediction
from bayesfleet.model.matching import listing


def to_columns(prediction: Prediction, kept: pa.RecordBatch) -> pa.RecordBatch:
    """The kept columns, then the answers, which are null for an impossible row."""
    impossible = None if prediction.possible.all() else ~prediction.possible
    if prediction.states:
        best = pa.array(prediction.best, mask=impossible)
        answers = {"prediction": pa.array(prediction.states).take(best)}
        for state, shares in zip(prediction.states, prediction.probabilities.T, strict=True):
            answers[f"p_{state}"] = pa.array(np.ascontiguousarray(shares), mask=impossible)
    else:
        answers = {"log_probability": pa.array(prediction.log_scores[0], mask=impossible)}
    if clashes := [name for name in kept.schema.names if name in answers]:
        raise InputError(f"cannot keep the column {listing(clashes)}: an answer has that name")
    return pa.record_batch([*kept.columns, *answers.values()], [*kept.schema.names, *answers])
