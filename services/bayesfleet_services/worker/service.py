"""The worker as a service."""

import secrets
from dataclasses import dataclass

from bayesfleet.client.address import Address
from bayesfleet.client.channel import open_channel
from bayesfleet.client.credentials import COORDINATOR_NAME
from bayesfleet.fleet.record import check_site_name
from bayesfleet.v1.ingest_pb2_grpc import add_IngestServiceServicer_to_server
from bayesfleet_services.runtime.service import BaseService, Setup
from bayesfleet_services.security.guard import WORKERS
from bayesfleet_services.worker import gossip
from bayesfleet_services.worker.ingest import Ingest
from bayesfleet_services.worker.link import Link, Route
from bayesfleet_services.worker.metrics import WorkerMetrics
from bayesfleet_services.worker.site import LocalSite


@dataclass(frozen=True)
class WorkerOptions:
    """`sync_every` puts reports on a timer of that many seconds. `advertise` is for gossip."""

    coordinator: str
    site: str
    sync_every: float = 0.0
    keep_rows: bool = False
    advertise: str | None = None


class WorkerService(BaseService):
    """It is ready once it has a model, whether or not the coordinator can be reached."""

    kind = "worker"
    metrics: WorkerMetrics

    def __init__(self, options: WorkerOptions, setup: Setup) -> None:
        super().__init__(setup)
        self.options = options
        self.advertised = options.advertise or ""
        check_site_name(options.site)
        self.guard.check_own(*WORKERS, site=options.site)
        self._coordinator = Address.parse(options.coordinator)
        setup.access.check(self._coordinator)
        self.links: set[Link] = set()
        self.metrics = WorkerMetrics(self.links)

    async def prepare(self) -> None:
        access, keepalive = self.setup.access, self.setup.keepalive
        channel = open_channel(self._coordinator, access, COORDINATOR_NAME, keepalive)
        self.resources.push_async_callback(channel.close)
        run = secrets.token_bytes(8)
        self.route = Route(channel, self._coordinator, run, self.metrics, self.options.sync_every)
        self.site = LocalSite(self.options.site, self)
        add_IngestServiceServicer_to_server(Ingest(self.site, self), self.grpc.server)
        self.grpc.services.append("bayesfleet.v1.IngestService")
        gossip.attach(self)

    async def begin(self) -> None:
        self.site.start()
        await self.set_ready(self.site.terms is not None)

    async def wind_down(self) -> None:
        await self.grpc.stop()
        await self.site.leave()
