"""Keep a spreadsheet from running the text that we write to CSV."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^\s*[=+@-]|^[\t\r]"
# Signed numbers and words, such as `-1`, `++` and `-ve`, are labels that can call nothing.
_HARMLESS = r"^ *[+-]+(?:[0-9.,]+[eE][+-]?[0-9]+|[\w.,% ]*)$"


def inert(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each formula.

    >>> inert(pa.array(["=A1", "-2+3", "+run(1)", "-1e-5", "+ve", None])).to_pylist()
    ["'=A1", "'-2+3", "'+run(1)", '-1e-5', '+ve', None]
    """
    risky = pc.match_substring_regex(texts, _FORMULA)
    if not risky.true_count:
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, _HARMLESS))
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)


def inert_cell(cell: object) -> object:
    """The same for one value of any type."""
    if isinstance(cell, str) and re.match(_FORMULA, cell) and not re.fullmatch(_HARMLESS, cell):
        return f"'{cell}"
    return cell
