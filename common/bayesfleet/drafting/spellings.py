"""Values that are one state spelt several ways, or no state at all."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from decimal import Decimal

from bayesfleet.model import DEFAULT_MISSING
from bayesfleet.model.matching import as_number, fold

_STANDARD_MARKERS = frozenset(map(fold, DEFAULT_MISSING))
# Among words, "none", "unknown" and "-" are often answers, so they are not here.
_OTHER_MARKERS = frozenset(
    {"--", "---", "—", ".", "..", "\\n", "#n/a", "#na", "#null!", "#div/0!", "#value!", "n.a."}
    | {"n.a", "<na>", "(blank)", "(null)"}
)
_SYNONYMS = {"y": "yes", "true": "yes", "n": "no", "false": "no", "m": "male", "f": "female"}
_LEADING_ZERO = re.compile(r"\s*0[0-9]+\s*")
_UNSEEN = re.compile(r"[\s_.'\u0300-\u036f]|(?<=\w)-(?=\w)")


def is_standard_marker(text: str) -> bool:
    return fold(text) in _STANDARD_MARKERS


def is_marker(text: str) -> bool:
    return is_standard_marker(text) or fold(text) in _OTHER_MARKERS


def has_codes(texts: Iterable[str]) -> bool:
    """Whether some have leading zeros, which makes them labels and not amounts."""
    return any(map(_LEADING_ZERO.fullmatch, texts))


def variants(texts: Collection[str]) -> list[list[str]]:
    """Groups of texts that would all match one state, each in the order given.

    >>> variants(["Yes", "1", "yes ", "1.0"]), variants(["010", "10"])
    ([['Yes', 'yes '], ['1', '1.0']], [['010'], ['10']])
    """
    by_value = not has_codes(texts)
    groups: dict[str | Decimal, list[str]] = defaultdict(list)
    for text in texts:
        number = as_number(text) if by_value else None
        groups[fold(text) if number is None else number].append(text)
    return list(groups.values())


def lookalikes(states: Iterable[str]) -> list[list[str]]:
    """Groups of different states that a person might take for one.

    >>> lookalikes(["São Paulo", "Sao-Paulo", "A+", "A-", "Y", "yes"])
    [['São Paulo', 'Sao-Paulo'], ['Y', 'yes']]
    """
    groups: dict[str, list[str]] = defaultdict(list)
    for state in states:
        if not any(map(str.isdigit, state)):
            bare = _UNSEEN.sub("", unicodedata.normalize("NFKD", fold(state)))
            groups[_SYNONYMS.get(bare, bare)].append(state)
    return [group for group in groups.values() if len(group) > 1]


def in_order(states: Iterable[str]) -> list[str]:
    """Numbers by value, then words as people sort them.

    >>> in_order(["ward 10", "Ward 9", "10", "-2"])
    ['-2', '10', 'Ward 9', 'ward 10']
    """

    def key(state: str) -> tuple[bool, Decimal, str, str]:
        number = as_number(state)
        padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(20), fold(state))
        return number is None, number or Decimal(), padded, state

    return sorted(states, key=key)
