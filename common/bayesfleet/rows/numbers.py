"""Numbers as people write them: decimal commas and thousands marks, a column at a time."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfleet.arrays import Floats
from bayesfleet.model.matching import NUMBER
from bayesfleet.rows.decimals import LONG, ODD, read_decimals

_SPACES = "'’ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_OTHER_MARK = {".": ",", ",": "."}
# 1,234 and 1.234 are each a thousand in one country and about one in the next.
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


@dataclass(frozen=True)
class Notation:
    """A file's decimal mark: `certain` if its numbers showed it, else only the likely one.

    The other mark is taken for thousands in `1,234` only when this one is certain. Until then,
    if it `learns`, the other numbers in the same column may settle the matter.
    """

    decimal: str = "."
    certain: bool = False
    learns: bool = True

    def shown_by(self, texts: pa.Array) -> "Notation":
        """The notation, made certain if the unambiguous numbers among `texts` agree on one."""
        if self.certain or not self.learns:
            return self
        clear = texts.filter(pc.invert(_matches(texts, AMBIGUOUS)))
        marked = clear.filter(_matches(clear, "[.,]"))
        marks = [mark for mark in _OTHER_MARK if _matches(marked, _pattern(mark)).true_count]
        return Notation(marks[0], certain=True) if len(marks) == 1 else self


USUAL = Notation()


def parse_numbers(texts: pa.Array, notation: Notation = USUAL) -> Floats:
    """NaN where a text is not a finite number, or could be two.

    >>> parse_numbers(pa.array(["2,5", " 1.234,5", "1.234", "tall"]), Notation(",", True)).tolist()
    [2.5, 1234.5, 1234.0, nan]
    """
    if texts.type != pa.string():
        texts = texts.cast(pa.string())
    numbers = _parse_plain(texts, notation.decimal)
    if (numbers == ODD).any():
        distinct = texts.dictionary_encode(null_encoding="encode")
        numbers = _parse_spelt(distinct.dictionary, notation)[distinct.indices.to_numpy()]
    elif (is_long := numbers == LONG).any():
        numbers[is_long] = _floats(pc.replace_substring(texts.filter(is_long), ",", "."))
    return numbers


def _parse_plain(texts: pa.Array, decimal: str) -> Floats:
    numbers = np.empty(len(texts))
    if len(texts):
        _, offsets, text = texts.buffers()
        # Read-only views, whatever Arrow gives, so that the kernel is compiled once.
        starts = np.frombuffer(
            memoryview(offsets).toreadonly(), np.int32, texts.offset + len(texts) + 1
        )[texts.offset :]
        read_decimals(
            starts, np.frombuffer(memoryview(text).toreadonly(), np.uint8), ord(decimal), numbers
        )
    if texts.null_count:
        numbers[texts.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return numbers


def _parse_spelt(texts: pa.Array, notation: Notation) -> Floats:
    texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "\N{MINUS SIGN}", "-")
    numbers = _parse_with(texts, notation.decimal)
    other = _OTHER_MARK[notation.decimal]
    if not pc.match_substring(texts, other).true_count:
        return numbers
    shown = notation.shown_by(texts)
    by_other = _parse_with(texts, other)
    ambiguous = _matches(texts, AMBIGUOUS).to_numpy(zero_copy_only=False)
    has_other = pc.match_substring(texts, other).fill_null(False).to_numpy(zero_copy_only=False)
    if shown.decimal == other:
        # The column goes against the file, so nothing in it is taken for thousands.
        numbers[ambiguous] = by_other[ambiguous & ~has_other] = np.nan
    elif not shown.certain:
        numbers[ambiguous & has_other] = by_other[ambiguous & has_other] = np.nan
    return np.where(np.isnan(numbers), by_other, numbers)


def why_not_a_number(text: str) -> str:
    if not _matches(pa.array([text.strip()]), AMBIGUOUS).true_count:
        return f"{text!r} is not a number"
    whole, part = text.strip()[:-4], text.strip()[-3:]
    return (
        f"{text!r} is ambiguous, as its mark could be for thousands or for decimals; "
        f"write {whole}{part} or {whole}.{part}0"
    )


def _pattern(decimal: str) -> str:
    """A number with this decimal mark, and perhaps its digits in groups (the Indian ones too)."""
    group = f"[{_OTHER_MARK[decimal]}{_SPACES}]"
    grouped = f"[+-]?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
    plain = NUMBER.replace(r"\.", f"[{decimal}]")
    return f"^(?:{plain}|{grouped}(?:[{decimal}][0-9]*)?)$"


def _parse_with(texts: pa.Array, decimal: str) -> Floats:
    numbers = pc.if_else(_matches(texts, _pattern(decimal)), texts, None)
    bare = pc.replace_substring_regex(numbers, f"[{_OTHER_MARK[decimal]}{_SPACES}]", "")
    return _floats(pc.replace_substring(bare, ",", "."))


def _matches(texts: pa.Array, pattern: str) -> pa.BooleanArray:
    return pc.match_substring_regex(texts, pattern).fill_null(False)


def _floats(texts: pa.Array) -> Floats:
    numbers = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)
