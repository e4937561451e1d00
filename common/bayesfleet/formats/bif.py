"""BIF, the Bayesian Interchange Format, as bnlearn, pgmpy, pyAgrum and JavaBayes write it."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from lark import Lark, Token, Transformer

from bayesfleet.arrays import Floats
from bayesfleet.errors import InputError
from bayesfleet.formats import tables
from bayesfleet.formats.grammar import QUOTED, parse_with, unquoted, without_comments
from bayesfleet.formats.source import LineError, at_line, decode, shown
from bayesfleet.formats.tables import Declaration, Table
from bayesfleet.model import FittedModel, Model, Variable

_GRAMMAR = r"""
    start: (network | variable | probability)*
    network: "network" TITLE? "{" _PROPERTY* "}"
    variable: "variable" TITLE "{" _PROPERTY* "type" "discrete" "[" SIZE "]" STATES ";" \
              _PROPERTY* "}"
    probability: "probability" BRACKETED "{" (entry | _PROPERTY)* "}"
    entry: (BRACKETED | TABLE | DEFAULT) NUMBERS ";"

    TABLE: "table"
    DEFAULT: "default"
    SIZE: /[0-9]{1,9}/
    TITLE: /"[^"\n]*"|[^\s{};"][^{};"\n]*/
    STATES: /\{(?:"[^"\n]*"|[^{};"])*+\}/
    BRACKETED: /\((?:"[^"\n]*"|[^{};"])*\)/
    NUMBERS: /[^\s;(){}][^;(){}]*/
    _PROPERTY: /property\b(?:"[^"\n]*"|[^;])*+;/
    %ignore /\s+/
"""
# A property is free text, in which the // of an address starts no comment.
_COMMENT = r"(?<!:)//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_WORDS = re.compile(rf'{QUOTED}|[^\s,"]+')
_PHRASES = re.compile(rf'{QUOTED}|[^\s,"](?:[^,"\n]*[^\s,"])?')
_WRITABLE = re.compile(r'(?:(?!//|/\*)[^\s\x00-\x1f,;|"(){}\[\]])+')


class _Entry(NamedTuple):
    label: Token
    numbers: str


class _Block(NamedTuple):
    head: Token
    entries: list[_Entry]


def parse(data: bytes) -> FittedModel:
    text = without_comments(decode(data), _COMMENT)
    return tables.assemble(parse_with(_parser(), text, "BIF"))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Parts())


class _Parts(Transformer[Token, Any]):
    def start(self, parts: list[Any]) -> list[Declaration | Table]:
        declarations = [part for part in parts if isinstance(part, Declaration)]
        declared = {declaration.name for declaration in declarations}
        blocks = (part for part in parts if isinstance(part, _Block))
        return [*declarations, *(_table(block, declared) for block in blocks)]

    def variable(self, tokens: list[Token]) -> Declaration:
        title, size, listed = tokens
        name, states = unquoted(title.strip()), _names(listed[1:-1], int(size))
        if len(states) != int(size):
            problem = f"variable {name!r} declares {size} states and lists {len(states)}"
            raise LineError(size.line or 0, problem)
        return Declaration(name, states, title.line or 0)

    def probability(self, children: list[Any]) -> _Block:
        return _Block(children[0], children[1:])

    def entry(self, tokens: list[Token]) -> _Entry:
        return _Entry(*tokens)


def _table(block: _Block, declared: Collection[str]) -> Table:
    """The oldest files part a family's names with spaces alone: ( child parent parent )."""
    family: list[str] = []
    for phrase in _PHRASES.findall(block.head[1:-1].replace("|", ",", 1)):
        family += map(unquoted, [phrase] if phrase in declared else _WORDS.findall(phrase))
    line = block.head.line or 0
    if not family:
        raise LineError(line, "this table names no variable")
    return Table(family[0], family[1:], partial(_cells, block.entries), line)


def _names(text: str, expected: int) -> list[str]:
    """Names parted by commas, or by spaces if that is what gives the expected number."""
    names = _PHRASES.findall(text)
    if len(names) != expected:
        names = _WORDS.findall(text)
    return [unquoted(name) for name in names]


def _cells(entries: Sequence[_Entry], family: Sequence[Variable]) -> Floats:
    *parents, child = family
    width, height = len(child.states), math.prod(len(parent.states) for parent in parents)
    positions = [{state: at for at, state in enumerate(parent.states)} for parent in parents]
    cells, given = np.empty((height, width)), np.zeros(height, dtype=bool)
    default = None
    for label, text in entries:
        with at_line(label.line or 0):
            numbers = tables.numbers(text, child.name)
            if label == "table":
                tables.check_size(numbers, family)
                if given.any():
                    raise InputError(f"the table of {child.name!r} is given twice")
                # In this form alone, the child varies slowest.
                cells[:], given[:] = numbers.reshape(width, height).T, True
            elif numbers.size != width:
                raise InputError(
                    f"{child.name!r} has {width} states, and this row has {numbers.size} numbers"
                )
            elif label == "default":
                if default is not None:
                    raise InputError(f"{child.name!r} has a second default row")
                default = numbers
            else:
                row = _row_number(label, family, positions)
                if given[row]:
                    raise InputError(f"{tables.row_name(family, row)} is given twice")
                cells[row], given[row] = numbers, True
    if default is not None:
        cells[~given] = default
    elif not given.all():
        raise InputError(f"{tables.row_name(family, int(given.argmin()))} is missing")
    return cells


def _row_number(label: str, family: Sequence[Variable], positions: Sequence[dict[str, int]]) -> int:
    states = _names(label[1:-1], len(positions))
    if len(states) != len(positions):
        raise InputError(
            f"{family[-1].name!r} has {len(positions)} parents, which {shown(label)} does not fit"
        )
    row = 0
    for parent, position, state in zip(family, positions, states, strict=False):
        if state not in position:
            raise InputError(
                f"in the table of {family[-1].name!r}, {shown(state)} is not a state of "
                f"{parent.name!r}"
            )
        row = row * len(position) + position[state]
    return row


def check_names(model: Model) -> None:
    rule = "BIF allows no spaces, brackets, quotes, commas, ; or |. Use .xmlbif or .json"
    tables.refuse_names(model, _WRITABLE, _WRITABLE, rule)


def render(fitted: FittedModel) -> Iterator[str]:
    """Rows are labelled, since the peers disagree about the order of the `table` form."""
    model = fitted.model
    yield "network unknown {\n}"
    for variable in model.variables:
        yield f"variable {variable.name} {{"
        yield f"  type discrete [ {len(variable.states)} ] {{ {', '.join(variable.states)} }};\n}}"
    for index, name in enumerate(model.names):
        rows = tables.written_rows(fitted, index, ", ")
        if parents := model.layout.families[index][:-1]:
            yield f"probability ( {name} | {', '.join(model.parents[name])} ) {{"
            labels = product(*(model.variables[parent].states for parent in parents))
            for label, row in zip(labels, rows, strict=True):
                yield f"  ({', '.join(label)}) {row};"
        else:
            yield f"probability ( {name} ) {{\n  table {next(rows)};"
        yield "}"
