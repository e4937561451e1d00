"""Find a delimited file's separator and its header, under any title."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.rows.columns import Wanted
from bayesfleet.rows.numbers import USUAL, Notation

_DELIMITERS = "\t;,|"
_SAMPLE_LINES = 100
_NAMED_SHARE = 0.75
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)")


@dataclass(frozen=True)
class Header:
    """The header's `text` ends `lines` lines and `end` bytes into the file."""

    columns: list[str]
    delimiter: str = ","
    notation: Notation = USUAL
    text: bytes = b""
    lines: int = 0
    end: int = 0


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    first_line: int
    last_line: int


def find_header(text: bytes, wanted: Wanted, source: str, final: bool) -> Header | None:
    """The line that names the most wanted columns, or None if a later line may yet be better.

    >>> header = find_header(b"Survey, spring\\nField;Rain\\n", Wanted(["rain"]), "a.csv", True)
    >>> header.delimiter, header.columns, header.lines
    (';', ['Field', 'Rain'], 2)
    """
    blank = len(text) - len(text.lstrip(b"\r\n"))
    lines = text[:blank].splitlines(keepends=True)
    lines += [line[0] for line in islice(_LINE.finditer(text, blank), _SAMPLE_LINES)]
    is_all = final or len(lines) >= _SAMPLE_LINES or len(text) > limits.LINE_BYTES
    if wanted.everything and not is_all:
        return None
    decoded = [line.decode() for line in lines]
    best: tuple[tuple[float, ...], str, _Row, list[_Row]] | None = None
    for delimiter in _DELIMITERS:
        if delimiter != "," and not any(delimiter in line for line in decoded):
            continue
        if rows := _split(decoded, delimiter):
            score, at = _by_shape(rows) if wanted.everything else _by_names(rows, wanted)
            score = (*score, delimiter == "," and len(rows[at].cells) == 1)
            if best is None or score > best[0]:
                best = score, delimiter, rows[at], rows[at + 1 :]
    if best is None:
        if is_all:
            raise InputError(f"{source} has no header")
        return None
    (named, *_), delimiter, header, below = best
    is_sure = named == len(wanted.names) or (2 * named > len(wanted.names) and len(below) > 1)
    if not (is_all or is_sure):
        return None
    positions = wanted.locate(header.cells, source).values()
    cells = {row.cells[at] for row in below for at in positions if at < len(row.cells)}
    notation = Notation("," if delimiter == ";" else ".")
    shown = notation.shown_by(pa.array(map(str.strip, cells), pa.string()))
    if shown.decimal == notation.decimal:
        notation = shown
    elif delimiter == ";":
        notation = USUAL
    own_text = b"".join(lines[header.first_line : header.last_line]).rstrip(b"\r\n")
    end = sum(map(len, lines[: header.last_line]))
    return Header(header.cells, delimiter, notation, own_text, header.last_line, end)


def _split(lines: list[str], delimiter: str) -> list[_Row]:
    """The rows that are not blank, as far as they can be read."""
    spaced = any(f'{delimiter} "' in line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced)
    rows: list[_Row] = []
    line = 0
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return rows
        except csv.Error:  # A field too long for this module, which a header does not have.
            cells = []
        if any(cell.strip() for cell in cells):
            rows.append(_Row(cells, line, reader.line_num))
        line = reader.line_num


def _by_names(rows: list[_Row], wanted: Wanted) -> tuple[tuple[float, ...], int]:
    best, most = 0, 0
    for at, row in enumerate(rows):
        named = len({wanted.name_of(cell) for cell in set(row.cells)} - {None})
        if named > most:
            best, most = at, named
        if most == len(wanted.names):
            break
    return (most, -rows[best].first_line, len(rows[best].cells)), best


def _by_shape(rows: list[_Row]) -> tuple[tuple[float, ...], int]:
    """With no names to look for: the first row that has a name above the columns in use."""
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    filled = [{at for at, cell in enumerate(row.cells) if cell.strip()} for row in rows]
    uses = Counter(at for row in filled for at in row)
    # The first column may be an index, which has no name.
    busy = {at for at, times in uses.items() if at and 2 * times >= len(rows)}
    for position, row in enumerate(rows):
        named = len(filled[position] & busy) >= _NAMED_SHARE * len(busy)
        if named and (busy or len(row.cells) == width):
            alike = sum(len(other.cells) == width for other in rows[position:])
            return (alike if width > 1 else 0, width), position
    return (0, 0), 0
