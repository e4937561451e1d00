"""Work that outlasts a request. A page starts it, then asks how it is going."""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from aiohttp import web

from bayesfleet import limits
from bayesfleet.errors import BayesfleetError, BusyError, ConflictError
from bayesfleet_services.runtime import logs

Work = Coroutine[Any, Any, None]
Spawn = Callable[[Work], "asyncio.Task[None]"]


class Job:
    """It goes through stages, one at a time. A stage that fails leaves its reason in `error`."""

    def __init__(self, spawn: Spawn) -> None:
        self.id = secrets.token_urlsafe(16)
        self.error: str | None = None
        self.began = time.monotonic()
        self._spawn = spawn
        self._stage: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._stage is not None and not self._stage.done()

    def begin(self, stage: Callable[[], Work]) -> None:
        self.check_idle()
        self.error, self.began = None, time.monotonic()
        self._stage = self._spawn(self._attempt(stage))

    def check_idle(self) -> None:
        if self.is_running:
            raise ConflictError("the run is still going; wait for it to end")

    def stop(self) -> None:
        if self._stage is not None:
            self._stage.cancel()

    def to_json(self, since: int = 0) -> dict[str, object]:
        return {"id": self.id, "running": self.is_running, "error": self.error} | self.show(since)

    def show(self, since: int) -> dict[str, object]:
        """What it has found, without the first `since` frames, which the page has already."""
        return {}

    async def _attempt(self, stage: Callable[[], Work]) -> None:
        """Nothing that a page starts may bring the coordinator down."""
        try:
            await stage()
        except BayesfleetError as error:
            self.error = str(error)
        except Exception as error:
            logs.warning("a console run failed", reason=repr(error))
            self.error = "the run failed unexpectedly; see the coordinator's log"


Kind = TypeVar("Kind", bound=Job)


class Jobs:
    """The newest few, in memory. Only the page that started a job knows its id."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}

    def add(self, job: Job) -> None:
        if len(self._jobs) >= limits.CONSOLE_JOBS:
            idle = next((each for each in self._jobs.values() if not each.is_running), None)
            if idle is None:
                raise BusyError(f"{len(self._jobs)} runs are going already; stop one, or wait")
            self.remove(idle)
        self._jobs[job.id] = job

    def remove(self, job: Job) -> None:
        self._jobs.pop(job.id).stop()

    def find(self, request: web.Request, kind: type[Kind]) -> Kind:
        job = self._jobs.get(request.match_info["job"])
        if not isinstance(job, kind):
            raise web.HTTPNotFound(text="the coordinator no longer has this run; start another\n")
        return job
