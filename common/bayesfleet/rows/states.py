"""One variable's values to its state numbers, doing the work once per distinct value."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse, product

import numpy as np
import pyarrow as pa

from bayesfleet.arrays import Codes
from bayesfleet.errors import InputError
from bayesfleet.model import MISSING, Variable
from bayesfleet.model.matching import as_number, fold
from bayesfleet.rows.chunk import as_text
from bayesfleet.rows.lookup import BAD, LONGEST_SPELLING, IndexTable, SpellingTable
from bayesfleet.rows.numbers import Notation, parse_numbers, why_not_a_number

_REMEMBERED = 65_536
_SPELLINGS = 1_024
_WORTH_A_TABLE = 2_500
_FEW_CUTS = 24
_MISREAD_ENCODINGS = (
    *("utf-8", "mac_roman", "cp850", "cp874", "cp932", "cp936", "cp949", "cp950"),
    *(f"cp{page}" for page in range(1250, 1259)),
)
_DIGIT = re.compile("[0-9]")
_NUMBER_LIKE = re.compile(r"[-+−]?[.,]?[0-9][0-9.,eE+-]*")


class StateReader:
    """Reads one variable from columns of any Arrow type. A value that fits no state is `BAD`."""

    def __init__(self, variable: Variable, missing: Sequence[str], notation: Notation) -> None:
        self.variable = variable
        self._missing = missing
        self._notation = notation
        self._known: dict[str | None, int] = {
            state: code for code, state in enumerate(variable.states)
        }
        self._known[None] = MISSING
        self._dictionary: tuple[pa.Array, IndexTable] | None = None
        self._spellings: SpellingTable | None = None
        self._listed = 0
        self._strings_read = 0

    def table(self, dictionary: pa.Array) -> IndexTable:
        if self._dictionary is None or not dictionary.equals(self._dictionary[0]):
            self._dictionary = dictionary, IndexTable(self._read_distinct(dictionary))
        return self._dictionary[1]

    def spellings(self, rows: int) -> SpellingTable | None:
        """The table for the next `rows` strings, unless they are too varied or too long for one.

        A small input does without, which spares it the loading of a kernel.
        """
        self._strings_read += rows
        if self.variable.cuts is not None or self._strings_read < _WORTH_A_TABLE:
            return None
        if self._listed != len(self._known):
            self._state("")  # What lies under a null.
            self._spellings, self._listed = None, len(self._known)
            if self._listed <= _SPELLINGS:
                codes = {
                    text.encode(): code for text, code in self._known.items() if text is not None
                }
                if max(map(len, codes)) <= LONGEST_SPELLING:
                    self._spellings = SpellingTable(codes)
        return self._spellings

    def read(self, values: pa.Array) -> Codes:
        if self.variable.cuts is not None:
            return self._read_bins(values)
        if values.type != pa.string() and not pa.types.is_integer(values.type):
            values = as_text(values)
        distinct = values.dictionary_encode(null_encoding="encode")
        codes: Codes = self._read_distinct(distinct.dictionary)[distinct.indices.to_numpy()]
        return codes

    def why_bad(self, text: str) -> str:
        try:
            self._encode(text)
        except InputError as error:
            return str(error)
        return why_not_a_number(text)

    def _read_distinct(self, values: pa.Array) -> Codes:
        if self.variable.cuts is not None:
            return self._read_bins(values)
        return self._read_each(as_text(values))

    def _read_each(self, texts: pa.Array) -> Codes:
        return np.array([self._state(text) for text in texts.to_pylist()], np.int16)

    def _state(self, text: str | None) -> int:
        if (code := self._known.get(text)) is None:
            assert text is not None
            try:
                code = self._encode(text)
            except InputError:
                code = BAD
            if len(self._known) < _REMEMBERED:
                self._known[text] = code
        return code

    def _encode(self, text: str) -> int:
        """`Variable.encode`, for numbers in this file's notation too.

        A binned variable's ordinary numbers never come here: they are read a column at a time.
        """
        variable, bare = self.variable, text.strip()
        if variable.has_other and not bare.isascii() and (meant := self._garbled.get(fold(bare))):
            raise InputError(f"{text!r} is {meant!r} in another encoding; save the file as UTF-8")
        is_binned = variable.cuts is not None
        is_declared = bare in variable.states or bare in self._missing
        if is_declared or not (is_binned or self._numerals) or not _NUMBER_LIKE.fullmatch(bare):
            return variable.encode(text, self._missing)
        plain = as_number(bare)
        if plain is not None and (self._notation.decimal == "." or "." not in bare):
            number = float(plain)
        else:
            number = float(parse_numbers(pa.array([bare]), self._notation)[0])
        if is_binned and number not in self._numerals:
            raise InputError(why_not_a_number(text))
        if number in self._markers:
            text = self._numerals[number]
        elif not math.isnan(number) and (plain is None or float(plain) != number):
            text = repr(number)
        try:
            return variable.encode(text, self._missing)
        except InputError as error:
            raise InputError(str(error).replace(repr(text), repr(bare), 1)) from None

    @cached_property
    def _garbled(self) -> dict[str, str]:
        """What the states turn into when misread as Windows-1252, which `other` would hide."""
        states = self.variable.states
        garbled = {}
        for state, encoding in product(filterfalse(str.isascii, states), _MISREAD_ENCODINGS):
            with suppress(UnicodeError):
                garbled[fold(state.encode(encoding).decode("cp1252"))] = state
        return {text: garbled[text] for text in garbled.keys() - map(fold, states)}

    @cached_property
    def _markers(self) -> dict[float, str]:
        """The missing markers that are numbers, such as -999, which -999.0 matches too."""
        markers = [marker for marker in self._missing if _DIGIT.search(marker)]
        if not markers:
            return {}
        numbers = parse_numbers(pa.array(markers), self._notation).tolist()
        pairs = zip(numbers, markers, strict=True)
        return {number: marker for number, marker in pairs if not math.isnan(number)}

    @cached_property
    def _numerals(self) -> dict[float, str]:
        """A plain spelling of each number that is also a missing marker or a state."""
        numbers = (as_number(state) for state in self.variable.states)
        return self._markers | {float(n): f"{n:e}" for n in numbers if n is not None}

    def _read_bins(self, values: pa.Array) -> Codes:
        cuts = np.array(self.variable.cuts)
        if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
            numbers = values.to_numpy(zero_copy_only=False)
            if pa.types.is_floating(values.type):
                # As a 32-bit float, 0.7 is just under 0.7. So is the cut, once it is one too.
                with np.errstate(over="ignore"):
                    cuts = cuts.astype(numbers.dtype)
        else:
            values = as_text(values)
            numbers = parse_numbers(values, self._notation)
        if len(cuts) <= _FEW_CUTS:
            codes: Codes = np.zeros(len(numbers), np.int8)
            for cut in cuts:
                codes += (numbers >= cut).view(np.int8)
        else:
            codes = np.searchsorted(cuts, numbers, side="right").astype(np.int16)
        special = ~np.isfinite(numbers)
        if self._numerals:
            special |= np.isin(numbers, list(self._numerals))
        if len(rows := np.flatnonzero(special)):
            texts = as_text(values.take(rows)).dictionary_encode(null_encoding="encode")
            codes[rows] = self._read_each(texts.dictionary)[texts.indices.to_numpy()]
        return codes
