"""Predictions as the columns that users get."""

from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bayesfleet.errors import InputError
from bayesfleet.inference.prediction import Prediction
from bayesfleet.model.matching import listing
from bayesfleet.rows.chunk import as_text

_FORMULA = r"^\s*[=+@-]|^[\t\r]"
# Signed numbers and bare signs, such as the grades `-1` and `++`, compute nothing.
_HARMLESS = r"^\s*(?:[+-][0-9.,]+(?:[eE][+-]?[0-9]+)?%?|[+-]+)\s*$"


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


def write_csv(columns: pa.RecordBatch, file: IO[bytes], *, header: bool) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    arrays = [_inert(column) for column in columns.columns]
    if len(arrays) == 1 and arrays[0].null_count:
        # Readers skip a blank line, which would put every later answer beside the wrong row.
        arrays = [arrays[0].cast(pa.string()).fill_null("")]
    names = _inert(pa.array(columns.schema.names)).to_pylist()
    csv.write_csv(pa.record_batch(arrays, names), file, csv.WriteOptions(include_header=header))


def _inert(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        return column
    text = as_text(column)
    risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
