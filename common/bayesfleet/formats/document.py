"""JSON with a format version, checked against a schema."""

import json
from collections import Counter
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bayesfleet.errors import InputError
from bayesfleet.formats.source import LineError, shown
from bayesfleet.model.matching import listing

FORMAT = 1
Amount = Annotated[float, Field(ge=0, le=1e300)]


class Schema(BaseModel):
    """Unknown keys are ignored, so adding one needs no new format version."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


Document = TypeVar("Document", bound=Schema)


def read_document(text: str, schema: type[Document]) -> Document:
    try:
        content = json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"this is not valid JSON: {error.msg}") from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError("it is nested too deep, or holds a number too long to read") from None
    if not isinstance(content, dict) or "format" not in content:
        raise InputError('this is not a saved model: it has no "format"')
    if content["format"] != FORMAT:
        version = shown(json.dumps(content["format"]))
        raise InputError(f"it is in format {version}, and this version reads format {FORMAT}")
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = "".join(f"[{step!r}]" for step in first["loc"])
        problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise InputError(f"at {place}: {problem}") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        keys = Counter(key for key, _ in pairs)
        raise InputError(f"the key {listing([key for key in keys if keys[key] > 1])} is repeated")
    return content
