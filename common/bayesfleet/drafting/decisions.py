"""What one column becomes: states, bins or nothing, with the reasons in words."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayesfleet.drafting import spellings
from bayesfleet.drafting.survey import Column
from bayesfleet.errors import InputError
from bayesfleet.model import Variable
from bayesfleet.model.matching import fold, listing
from bayesfleet.rows.numbers import AMBIGUOUS, why_not_a_number

DOUBT = "Check: "
_MOST_STATES = 200
_MOST_NUMBERED_STATES = 12
_MOST_NUMBERED_CLASSES = 30
_MOST_STRAY_WORDS = 20
_MOST_BINS = 10
_SENTINELS = (-9999, -999, -99, 999, 9999, 99999)
_WHOLE = re.compile(r"\s*[+-]?[0-9]+\s*")
_DATE = re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|mrn|zip|zipcode|postcode|phone))$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Decision:
    """Without a `variable`, the column is left out. `markers` are to count as missing."""

    name: str
    variable: Variable | None
    notes: Sequence[str]
    markers: Sequence[str] = ()


def decide(
    column: Column, rows: int, bins: int | None, *, is_class: bool, is_kept: bool
) -> Decision:
    """A class or a kept column is left out only if it is empty."""
    counts = column.texts.counts()
    texts = {text: times for text, times in counts.items() if not spellings.is_marker(text)}
    if not texts:
        return Decision(column.name, None, ["it has no values"])
    words = column.words.counts()
    present = column.cells - sum(words[word] for word in words if spellings.is_marker(word))
    strays = [word for word in words if not spellings.is_marker(word)]
    _refuse_ambiguous(column.name, strays)
    is_amount = 2 * column.numbers.count > present and len(strays) <= _MOST_STRAY_WORDS
    is_amount = is_amount and not _are_labels(column, texts.keys() - words, is_class=is_class)
    if not (is_class or is_kept) and (reason := _why_useless(column, texts, present, is_amount)):
        return Decision(column.name, None, [reason])

    if is_amount:
        variable, notes = _binned(column, bins)
        absent, present = list(words), column.numbers.count
    else:
        variable, notes = _listed(column, texts)
        absent = [word for word in words if spellings.is_marker(word)]
    if present < rows:
        spelt = sorted({word.strip() for word in absent} - {""})
        how = f", spelt {listing(spelt)}" if spelt else ""
        notes.append(f"Missing in {rows - present:,} of {rows:,} rows{how}.")
    if is_amount and strays:
        notes.append(f"{DOUBT}among its numbers, {listing(strays)} will count as missing.")
    markers = sorted({word.strip() for word in absent if not spellings.is_standard_marker(word)})
    return Decision(column.name, variable, notes, markers)


def _refuse_ambiguous(name: str, words: Sequence[str]) -> None:
    """Numbers that could be read two ways must not be written off as missing, or as labels."""
    if words and all(re.match(AMBIGUOUS, word.strip()) for word in words):
        raise InputError(f"column {name!r}: {why_not_a_number(words[0])}, or --drop the column")


def _are_labels(column: Column, numerals: Collection[str], *, is_class: bool) -> bool:
    """Whether a column's numbers name things. Amounts need bins, to take numbers not yet seen."""
    numbers, distinct = column.numbers, len(column.numbers.values)
    if is_class:
        return distinct <= _MOST_NUMBERED_CLASSES
    if spellings.has_codes(numerals) or (numbers.is_whole and _ID_NAME.search(column.name)):
        return True
    repeat = distinct <= 2 or 2 * distinct <= numbers.count
    return repeat and distinct <= _MOST_NUMBERED_STATES and all(map(_WHOLE.fullmatch, numerals))


def _why_useless(column: Column, texts: Mapping[str, int], present: int, is_amount: bool) -> str:
    distinct = len(texts) if column.texts.is_complete else column.fresh
    all_differ = distinct >= 0.9 * present
    numbers = column.numbers
    if is_amount:
        if not numbers.is_whole or numbers.count < 5:
            return ""
        low, high = numbers.values[[0, -1]].tolist()
        is_serial = high - low < 1.2 * numbers.count or (low >= 1e7 and high < 10 * low)
        # Each file may number its rows from 1. Hours count up too, but they start over.
        files = len(column.files)
        counts_up = min(column.steps + files, distinct * files) >= 0.9 * numbers.count
        if counts_up or (all_differ and is_serial and numbers.count >= 20):
            return "it looks like a row number or an identifier"
        return ""
    if 2 * sum(times for text, times in texts.items() if _DATE.match(text)) > sum(texts.values()):
        return "it holds dates, and later ones would match no state; `forget` can use it"
    enough = 3 if _ID_NAME.search(column.name) else 8
    if (all_differ and distinct >= enough) or distinct > max(present / 2, 20):
        return "most of its values occur once, as with an identifier or free text"
    if 2 * sum(sorted(texts.values())[-_MOST_STATES:]) < present:
        return f"its {_MOST_STATES} commonest values cover under half the rows"
    return ""


def _binned(column: Column, bins: int | None) -> tuple[Variable, list[str]]:
    numbers = column.numbers
    cuts = numbers.cuts(bins or min(max(round(numbers.count ** (1 / 3)), 2), _MOST_BINS))
    shares = np.bincount(np.digitize(numbers.values, cuts), numbers.weights) / numbers.count
    notes = [f"Numbers. The bins hold {', '.join(f'{share:.0%}' for share in shares)} of them."]
    for end, rest in ((0, numbers.values[1:]), (-1, numbers.values[:-1])):
        value = numbers.values[end]
        if value in _SENTINELS and rest.size and (np.sign(value) * rest).max() < abs(value) / 3:
            notes.append(f"{DOUBT}if {value:.0f} stands for no value, add it to `missing`.")
    return Variable.binned(column.name, cuts), notes


def _listed(column: Column, texts: Mapping[str, int]) -> tuple[Variable, list[str]]:
    groups = spellings.variants(sorted(texts, key=lambda text: (-texts[text], text)))
    groups.sort(key=lambda group: -sum(texts[text] for text in group))
    states = spellings.in_order(group[0].strip() for group in groups[:_MOST_STATES])
    notes = list(spelling_notes(groups[:_MOST_STATES]))
    if len(groups) <= _MOST_STATES and column.texts.is_complete:
        if len(states) == 1:
            notes.append("One value only. It is kept because other sites may have others.")
        return Variable(column.name, tuple(states)), notes
    other = other_name(states)
    notes.append(f"The {len(states)} commonest values are listed; the rest count as {other!r}.")
    return Variable(column.name, (*states, other), has_other=True), notes


def spelling_notes(groups: Sequence[Sequence[str]]) -> Iterator[str]:
    """What to say of groups of spellings, each named by its first."""
    for group in groups:
        first, *others = dict.fromkeys(text.strip() for text in group)
        if others:
            yield f"{first!r} is also spelt {listing(others)}. List both to keep them apart."
    for alike in spellings.lookalikes(group[0].strip() for group in groups):
        yield f"{DOUBT}{listing(alike)} look alike, and are kept apart."


def other_name(states: Sequence[str], name: str = "other") -> str:
    taken = set(map(fold, states))
    while fold(name) in taken:
        name += "_"
    return name
