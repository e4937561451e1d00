"""What a page sends, checked, and what it is told of a refusal."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, ValidationError

from bayesfleet import limits
from bayesfleet.errors import BayesfleetError, BusyError, InputError

_STATUSES = {InputError: HTTPStatus.BAD_REQUEST, BusyError: HTTPStatus.TOO_MANY_REQUESTS}


@web.middleware
async def explain_refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The reason goes as plain text, as the door's do."""
    try:
        return await handler(request)
    except BayesfleetError as error:
        known = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return web.Response(text=f"{error}\n", status=next(known, HTTPStatus.CONFLICT))


class Form(BaseModel):
    """A request's JSON."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    async def read(cls, request: web.Request) -> Self:
        try:
            return cls.model_validate_json(await request.read())
        except ValidationError as error:
            first = error.errors()[0]
            place = first["loc"][0] if first["loc"] else "the request"
            raise InputError(f"{place}: {first['msg']}") from None


@dataclass(frozen=True)
class Upload:
    """A temporary copy of the file that its owner calls `name`."""

    path: Path
    name: str

    @contextmanager
    def named(self) -> Iterator[Path]:
        """Mistakes found inside name the user's file, not the copy."""
        try:
            yield self.path
        except InputError as error:
            raise InputError(str(error).replace(str(self.path), self.name)) from None


@asynccontextmanager
async def uploaded(request: web.Request) -> AsyncIterator[Upload]:
    """The body is the file, and `?name=` is its name."""
    name = request.query.get("name", "the upload")
    try:
        body = await request.clone(client_max_size=limits.CONSOLE_UPLOAD_BYTES).read()
    except web.HTTPRequestEntityTooLarge:
        most = limits.CONSOLE_UPLOAD_BYTES // limits.MIB
        raise InputError(f"{name} is larger than the console's limit of {most} MiB") from None
    with TemporaryDirectory(prefix="bayesfleet-") as folder:
        path = Path(folder, "upload")
        await asyncio.to_thread(path.write_bytes, body)
        yield Upload(path, name)
