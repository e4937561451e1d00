import socket

from tests.processes import Service


def gossiping_worker(cluster, coordinator, site):
    """A worker must know its port before it starts, to advertise it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    arguments = ("worker", "--coordinator", coordinator.address, "--site", site, "--keep-rows")
    places = ("--state", cluster.folder / site, "--advertise", address)
    worker = Service(cluster.folder / f"{site}.log", *arguments, *places, http=True)
    worker.address = address
    cluster.services.append(worker)
    return worker.start()
