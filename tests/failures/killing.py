"""Kill workers, senders and the coordinator while rows are flowing, and then count."""

import time
from collections import Counter
from contextlib import ExitStack
from random import Random

from tests.failures.support import Rows, Sender, all_live, exact_model, rows_at, send
from tests.processes import cluster, eventually

KINDS = ("worker", "coordinator", "sender")
_BACKLOG = 100_000
# Small batches keep every process busy, and a tight bound makes the workers speak.
_SENDING = ("--batch", 7)
_SERVING = ("--epsilon", 0.01)


def kill_at_random(folder, kills, seed):
    """One site is sent a file again and again as it grows, and the other follows one."""
    random, rows, killed = Random(seed), Rows(folder, seed), Counter()
    with cluster(folder) as fleet, ExitStack() as stack:
        coordinator = fleet.coordinator(rows.model_file, *_SERVING)
        workers = {name: fleet.worker(coordinator, name) for name in ("sent", "followed")}
        written, senders = Counter(), {}

        def top_up(name):
            written[name] += _BACKLOG
            return rows.append(folder / f"{name}.csv", _BACKLOG)

        def is_flowing(name, since):
            counted, sender = rows_at(coordinator, name), senders[name]
            if name == "followed" and written[name] - counted < _BACKLOG:
                top_up(name)
            if (status := sender.process.poll()) is not None:
                # It may find its worker down, or overtake the batches of the sender before it.
                assert status in (0, 1) and "Traceback" not in sender.log.read_text()
                if status == 0:
                    top_up(name)
                sender.start()
            return counted > since

        for name, options in (("sent", ()), ("followed", ("--follow",))):
            sender = Sender(top_up(name), workers[name], *_SENDING, *options)
            senders[name] = stack.enter_context(sender)

        for number in range(kills):
            name = random.choice(list(workers))
            eventually(lambda name=name: all_live(coordinator, name))
            since = rows_at(coordinator, name)
            eventually(lambda name=name, since=since: is_flowing(name, since))
            time.sleep(random.uniform(0, 0.1))  # To land anywhere, not just after a report.
            everyone = {
                "worker": workers[name],
                "coordinator": coordinator,
                "sender": senders[name],
            }
            # Each kind in turn, and now and then another at the same moment.
            kinds = {KINDS[number % 3], *random.sample(KINDS, random.random() < 0.2)}
            for kind in sorted(kinds):
                assert kind == "sender" or everyone[kind].process.poll() is None, "it died alone"
                killed[kind] += everyone[kind].process.poll() is None
                everyone[kind].kill()
            for kind in sorted(kinds, key=KINDS.index):
                everyone[kind].start()

        stack.close()
        for name, worker in workers.items():
            worker.kill()  # Its queue may hold batches of the sender that was just ended.
            send(worker.start(), senders[name].path)
        eventually(lambda: all_live(coordinator, *workers))
        rows.check(exact_model(coordinator))
    return killed, rows.written
