"""Hugin's NET language, for networks of discrete chance nodes."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

from lark import Lark, Token, Transformer

from bayesfleet.arrays import Floats
from bayesfleet.errors import InputError
from bayesfleet.formats import tables
from bayesfleet.formats.grammar import parse_with, without_comments
from bayesfleet.formats.source import LineError, decode
from bayesfleet.formats.tables import Declaration, Table
from bayesfleet.model import FittedModel, Model, Variable

_GRAMMAR = r"""
    start: _part* | "class" NAME "{" (_part | attribute)* "}"
    _part: net | node | potential
    net: "net" attributes
    node: KIND+ NAME attributes
    potential: "potential" "(" NAME ("|" NAME*)? ")" attributes
    attributes: "{" attribute* "}"
    attribute: NAME "=" VALUE ";"

    KIND.2: /(?:discrete|continuous|node|decision|utility|function)\b(?!\s*[{|)=])/
    NAME: /[^\s(){}|=;"]+/
    VALUE: /\([^(){}"=]*+\)(?=\s*;)|(?!\s)(?:"(?:[^"\\]|\\.)*+"|[^;{}"]++)++/
    %ignore /\s+/
"""
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_STATES = re.compile(rf'{_STRING}|[^\s(),"]+')
_ESCAPE = re.compile(r'\\(["\\])')
_NO_BRACKETS = str.maketrans("()", "  ")
_WRITABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_WRITABLE_STATE = re.compile(r'[^\x00-\x1f"\\]*')


def parse(data: bytes) -> FittedModel:
    text = without_comments(decode(data), r"%[^\n]*", _STRING)
    return tables.assemble(parse_with(_parser(), text, "Hugin NET"))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Parts())


class _Parts(Transformer[Token, Any]):
    def start(self, parts: list[Any]) -> list[Declaration | Table]:
        return [part for part in parts if isinstance(part, Declaration | Table)]

    def node(self, children: list[Any]) -> Declaration:
        *kinds, name, attributes = children
        if kinds not in (["node"], ["discrete", "node"]):
            problem = f"{str(name)!r} is a {' '.join(kinds)}; only discrete chance nodes are read"
            raise LineError(name.line, problem)
        words = _STATES.findall(attributes.get("states", ""))
        states = [_ESCAPE.sub(r"\1", word[1:-1]) if word[0] == '"' else word for word in words]
        return Declaration(str(name), states, name.line)

    def potential(self, children: list[Any]) -> Table:
        child, *parents, attributes = children
        cells = partial(_cells, attributes.get("data"))
        return Table(str(child), [str(parent) for parent in parents], cells, child.line)

    def attributes(self, pairs: list[tuple[Token, Token]]) -> dict[str, str]:
        attributes: dict[str, str] = {}
        for key, value in pairs:
            if key in attributes and key in ("states", "data"):
                raise LineError(key.line or 0, f"`{key}` is given twice")
            attributes[key] = value
        return attributes

    def attribute(self, tokens: list[Token]) -> tuple[Token, ...]:
        return tuple(tokens)


def _cells(data: str | None, family: Sequence[Variable]) -> Floats:
    """The numbers come in the layout's order. Brackets only group them for the eye."""
    name = family[-1].name
    if data is None:
        raise InputError(f"the potential of {name!r} has no `data`")
    if data.count("(") != data.count(")"):
        raise InputError(f"the brackets in the table of {name!r} do not pair up")
    return tables.numbers(data.translate(_NO_BRACKETS), name)


def check_names(model: Model) -> None:
    rule = (
        "in NET a variable's name is letters, digits and _, with no digit first, and a state has "
        "no quote or backslash. Use .xmlbif or .json"
    )
    tables.refuse_names(model, _WRITABLE_NAME, _WRITABLE_STATE, rule)


def render(fitted: FittedModel) -> Iterator[str]:
    model = fitted.model
    yield "net\n{\n}"
    for variable in model.variables:
        states = " ".join(f'"{state}"' for state in variable.states)
        yield f"node {variable.name}\n{{\n  states = ({states});\n}}"
    for index, name in enumerate(model.names):
        groups = [f"({row})" for row in tables.written_rows(fitted, index)]
        for size in reversed(model.layout.shape(index)[:-1]):
            starts = range(0, len(groups), size)
            groups = ["(" + "\n    ".join(groups[at : at + size]) + ")" for at in starts]
        yield f"potential ({' '.join((name, '|', *model.parents[name]))})"
        yield f"{{\n  data = {groups[0]};\n}}"
