"""XMLBIF 0.3, which holds almost any name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.saxutils import escape

from defusedxml import DefusedXmlException, sax

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.formats import tables
from bayesfleet.formats.source import LineError
from bayesfleet.formats.tables import Declaration, Table
from bayesfleet.model import FittedModel, Model

# Readers trim the text of an element, so a name cannot start or end with a space.
_WRITABLE = re.compile(r"(?!\s)[^\x00-\x1f\ufffe\uffff]+(?<!\s)")


@dataclass
class _Element:
    tag: str
    line: int
    kind: str = "nature"
    chunks: list[str] = field(default_factory=list)
    children: "list[_Element]" = field(default_factory=list)

    def all(self, *tags: str) -> "list[_Element]":
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> "_Element":
        if len(found := self.all(tag)) != 1:
            raise LineError(self.line, f"<{self.tag}> needs one <{tag}>, and has {len(found)}")
        return found[0]

    @property
    def text(self) -> str:
        return "".join(self.chunks).strip()


class _Tree(ContentHandler):
    """Elements that know their lines, which ElementTree's do not."""

    def __init__(self) -> None:
        super().__init__()
        self.open = [_Element("", 1)]

    def setDocumentLocator(self, locator: Any) -> None:
        self._line = locator.getLineNumber

    def startElement(self, name: str, attrs: Any) -> None:
        if len(self.open) > limits.NESTING:
            raise LineError(self._line(), f"this is nested more than {limits.NESTING} deep")
        element = _Element(name.upper(), self._line(), attrs.get("TYPE", "nature").lower())
        self.open[-1].children.append(element)
        self.open.append(element)

    def endElement(self, name: str) -> None:
        self.open.pop()

    def characters(self, content: str) -> None:
        self.open[-1].chunks.append(content)


def parse(data: bytes) -> FittedModel:
    tree = _Tree()
    try:
        sax.parseString(data, tree)
    except SAXParseException as error:
        problem = f"this is not valid XML: {error.getMessage()}"
        raise LineError(error.getLineNumber() or 1, problem) from None
    except DefusedXmlException:
        raise InputError("it declares XML entities or an outside DTD; remove them") from None
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise LineError(1, f"its encoding cannot be read: {error}") from None
    network = tree.open[0].children[0].one("NETWORK")
    return tables.assemble(
        [
            *map(_declaration, network.all("VARIABLE")),
            *map(_table, network.all("DEFINITION", "PROBABILITY")),
        ]
    )


def _declaration(element: _Element) -> Declaration:
    name = element.one("NAME").text
    if element.kind in ("decision", "utility"):
        raise LineError(element.line, f"{name!r} is a {element.kind}; only chance nodes are read")
    return Declaration(
        name, [state.text for state in element.all("OUTCOME", "VALUE")], element.line
    )


def _table(element: _Element) -> Table:
    child, text = element.one("FOR").text, element.one("TABLE").text
    parents = [given.text for given in element.all("GIVEN")]
    return Table(child, parents, lambda _: tables.numbers(text, child), element.line)


def check_names(model: Model) -> None:
    rule = "XMLBIF allows no blank name, outer spaces or control characters. Use .json"
    tables.refuse_names(model, _WRITABLE, _WRITABLE, rule)


def render(fitted: FittedModel) -> Iterator[str]:
    model = fitted.model
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    for variable in model.variables:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escape(variable.name)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in variable.states)
        yield "</VARIABLE>"
    for index, name in enumerate(model.names):
        yield f"<DEFINITION>\n  <FOR>{escape(name)}</FOR>"
        yield from (f"  <GIVEN>{escape(parent)}</GIVEN>" for parent in model.parents[name])
        yield "  <TABLE>"
        yield from (f"    {row}" for row in tables.written_rows(fitted, index))
        yield "  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"
