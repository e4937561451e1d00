"""A kernel for the plainly written numbers that fill most numeric columns."""

import numpy as np

from bayesfleet.arrays import Bytes, Codes, Floats
from bayesfleet.compiled import kernel

LONG = np.inf
ODD = -np.inf

_EXACT_DIGITS = 15
_EXPONENT_DIGITS = 4
_PLUS, _MINUS, _ZERO, _NINE, _SMALL_E, _LARGE_E = b"+-09eE"


@kernel
def read_decimals(offsets: Codes, text: Bytes, mark: int, numbers: Floats) -> None:
    """Write each string's value, or NaN if it has no digit, or else `LONG` or `ODD`.

    Up to 15 digits and their power of ten are exact floats, so one division rounds correctly
    (Clinger, "How to read floating point numbers accurately", 1990). `LONG` is a well-formed
    number past that, or one with an exponent.
    """
    for row in range(len(numbers)):
        at, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        whole, scale, step, digits, sign = 0, 1.0, 1.0, 0, 1.0
        first = at
        if at < end and (text[at] == _MINUS or text[at] == _PLUS):
            sign = -1.0 if text[at] == _MINUS else 1.0
            at += 1
        while at < end:
            byte = text[at]
            if _ZERO <= byte <= _NINE:
                whole, scale, digits = 10 * whole + byte - _ZERO, scale * step, digits + 1
            elif byte == mark and step == 1.0:
                step = 10.0
            else:
                break
            at += 1
        if at == end and digits:
            numbers[row] = sign * whole / scale if digits <= _EXACT_DIGITS else LONG
            continue
        if digits and (text[at] == _SMALL_E or text[at] == _LARGE_E):
            at += 2 if at + 1 < end and (text[at + 1] == _MINUS or text[at + 1] == _PLUS) else 1
            first = at
        else:
            digits = 0
        further = 0
        for place in range(first, end):
            further += _ZERO <= text[place] <= _NINE
        if digits:
            numbers[row] = LONG if 0 < further == end - first <= _EXPONENT_DIGITS else ODD
        else:
            numbers[row] = ODD if further else np.nan
