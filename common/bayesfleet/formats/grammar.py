"""What the BIF and NET parsers share."""

import re
from typing import Any

from lark import Lark, UnexpectedInput, UnexpectedToken

from bayesfleet.formats.source import LineError, shown

QUOTED = r'"[^"\n]*"'


def without_comments(text: str, comment: str, quoted: str = QUOTED) -> str:
    """Blank out what matches `comment` outside quotes, keeping every line in its place.

    With comments gone, a grammar can take a whole run of numbers as one token, which is what makes
    a table of half a million cells quick to read.
    """

    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith('"') else " " + "\n" * found[0].count("\n")

    return re.sub(f"{quoted}|{comment}", blank, text)


def parse_with(parser: Lark, text: str, format_name: str) -> Any:
    try:
        return parser.parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            line = text.rstrip().count("\n") + 1
            raise LineError(line, "the file ends too soon; is it cut short?") from None
        rest = text[error.pos_in_stream :].partition("\n")[0]
        raise LineError(error.line, f"this is not valid {format_name}: {shown(rest)}") from None


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else str(word)
