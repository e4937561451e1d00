"""The two columns that are not variables: a row's weight and its time."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfleet import limits
from bayesfleet.arrays import Floats
from bayesfleet.rows.chunk import as_text
from bayesfleet.rows.numbers import Notation, parse_numbers, why_not_a_number

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ZONE = r"[T ].*[Z+-]"
# `fromisoformat` alone would read some counts of milliseconds as dates.
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d{8}|\d{4}-?W\d\d-?\d)([T ]|$)")


def parse_weights(values: pa.Array, notation: Notation) -> Floats:
    """NaN where there is no valid weight."""
    if pa.types.is_float64(values.type) or pa.types.is_integer(values.type):
        weights = values.to_numpy(zero_copy_only=False)
    else:
        weights = parse_numbers(as_text(values), notation)
    return np.where((weights >= 0) & (weights <= np.float64(limits.ROW_WEIGHT)), weights, np.nan)


def why_not_a_weight(text: str | None, notation: Notation) -> str:
    if text is None or not text.strip():
        return "the weight is blank"
    if np.isnan(parse_numbers(pa.array([text]), notation)[0]):
        return why_not_a_number(text)
    return f"a weight must be from 0 to {limits.ROW_WEIGHT:g}, not {text!r}"


def parse_times(values: pa.Array, now: float) -> Floats:
    """Seconds since 1970 UTC, and NaN where there is no valid time.

    >>> parse_times(pa.array(["1970-01-02", "1970-01-01T01:00+01:00", "soon"]), now=0).tolist()
    [86400.0, 0.0, nan]
    """
    if pa.types.is_timestamp(values.type):
        times = _seconds(values)
    else:
        distinct = as_text(values).dictionary_encode(null_encoding="encode")
        times = _parse_distinct(distinct.dictionary)[distinct.indices.to_numpy()]
    return np.where(times <= now + limits.FUTURE_SECONDS, times, np.nan)


def why_not_a_time(text: str | None) -> str:
    if text is None or not text.strip():
        return "the time is blank"
    if math.isnan(_parse_one(text)):
        return f"{text!r} is not an ISO 8601 time, such as 2024-03-21 or 2024-03-21T14:30:00Z"
    return f"{text!r} is more than a day in the future"


def _parse_distinct(texts: pa.Array) -> Floats:
    texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), " UTC", "Z")
    has_zone = pc.match_substring_regex(texts, _ZONE)
    zoned, local = pc.if_else(has_zone, texts, None), pc.if_else(has_zone, None, texts)
    for unit in ("us", "ns"):
        with suppress(pa.ArrowInvalid):
            return np.fmax(
                _seconds(zoned.cast(pa.timestamp(unit, "UTC"))),
                _seconds(local.cast(pa.timestamp(unit))),
            )
    # Arrow names no culprit, and knows only the common forms of ISO 8601.
    return np.array([_parse_one(text or "") for text in texts.to_pylist()], np.float64)


def _parse_one(text: str) -> float:
    text = text.strip().upper().replace(" UTC", "Z")
    with suppress(ValueError):
        if _DATE.match(text):
            moment = datetime.fromisoformat(text)
            whole = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC).timestamp()
            return whole + moment.microsecond / _TICKS["us"]
    return math.nan


def _seconds(stamps: pa.Array) -> Floats:
    # Whole seconds first: a time must give the same float in whatever unit it is stored.
    per_second = _TICKS[stamps.type.unit]
    whole, part = np.divmod(stamps.view(pa.int64()).fill_null(0).to_numpy(), per_second)
    known = stamps.is_valid().to_numpy(zero_copy_only=False)
    return np.where(known, whole + part / per_second, np.nan)
