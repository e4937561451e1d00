"""Structured logs: a fixed message and named fields; text on a terminal, and JSON elsewhere."""

import json
import logging
import sys
from datetime import UTC, datetime

_LOGGER = logging.getLogger("bayesfleet")


def info(event: str, **fields: object) -> None:
    _LOGGER.info(event, extra={"fields": fields})


def warning(event: str, **fields: object) -> None:
    _LOGGER.warning(event, extra={"fields": fields})


def configure(level: int = logging.INFO, *, as_json: bool | None = None) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(not sys.stderr.isatty() if as_json is None else as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    _LOGGER.setLevel(level)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": when, "level": record.levelname.lower(), "event": record.getMessage()}
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(head | fields, default=str)
        # Quoted, so that a site's name cannot forge a line or drive the terminal.
        pairs = (f"{name}={value!r}" for name, value in fields.items())
        return " ".join((*head.values(), *pairs))
