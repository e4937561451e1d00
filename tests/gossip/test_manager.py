import random
from collections import Counter

import numpy as np
import pytest

from bayesfleet.errors import PeerError
from bayesfleet.gossip.manager import Manager
from bayesfleet.gossip.options import GossipOptions
from bayesfleet.gossip.packets import compress, parse
from bayesfleet.gossip.router import Router
from tests.gossip.support import random_run


def pair(**options):
    """Two managers, and the answer that is on its way to the first."""
    run, counts = random_run(2, **options)
    one, two = (Manager(run, node, counts[node]) for node in range(2))
    [(_, offer)] = one.tick(one.deadline)
    [(_, answer)] = two.receive(parse(offer), 0.0)
    return one, two, answer


@pytest.mark.parametrize("method", ["exact", "disc"])
def test_a_repeated_packet_changes_nothing(method):
    one, _, answer = pair(method=method)
    one.receive(parse(answer), 0.0)
    once = one.families.total(0)
    assert one.receive(parse(answer), 0.0) == []
    assert np.array_equal(one.families.total(0), once)


def test_nothing_is_dropped_before_the_acknowledgement():
    one, two, answer = pair(owners=1)
    [(_, hand_over)] = one.receive(parse(answer), 0.0)
    assert len(one.families) == 60
    [(_, acknowledgement)] = two.receive(parse(hand_over), 0.0)
    one.receive(parse(acknowledgement), 0.0)
    assert len(one.families) == one.report.owned_families < 60


DAMAGE = {
    "another run": lambda packet: setattr(packet, "run", 9),
    "no such sender": lambda packet: setattr(packet, "sender", 2),
    "from itself": lambda packet: setattr(packet, "sender", 0),
    "no such step": lambda packet: setattr(packet, "step", 9),
    "no digest": lambda packet: packet.ClearField("digest"),
    "short digest": lambda packet: setattr(packet, "digest", compress(bytes(4))),
    "long digest": lambda packet: setattr(packet, "digest", compress(bytes(10**7))),
    "no such bundle": lambda packet: setattr(packet.copies[-1], "bundle", 999),
    "extra origin": lambda packet: packet.copies[-1].versions.append(1),
    "invented rows": lambda packet: packet.copies[-1].versions.__setitem__(0, 5),
    "extra part": lambda packet: packet.copies[-1].parts.append(b""),
    "bad part": lambda packet: packet.copies[-1].parts.__setitem__(0, b"\xff" * 5000),
}


@pytest.mark.parametrize("method", ["exact", "disc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_malformed_packet_is_refused_whole(method, damage):
    one, _, answer = pair(method=method)
    packet, before = parse(answer), one.families.versions.copy()
    DAMAGE[damage](packet)
    with pytest.raises(PeerError):
        one.receive(packet, 0.0)
    assert np.array_equal(one.families.versions, before)


@pytest.mark.parametrize("method", ["exact", "disc"])
def test_damaged_bytes_raise_only_peer_errors(method):
    one, _, answer = pair(method=method, families=3, draws=4)
    chance, refused = random.Random(0), 0
    for _ in range(500):
        data = bytearray(answer)
        data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            one.receive(parse(bytes(data)), 0.0)
        except PeerError:
            refused += 1
    assert refused > 50


def test_similar_families_share_an_owner_as_often_as_min_hashing_predicts():
    names = list("abcde")
    routers = [Router(names, 500, GossipOptions(hashes=2, seed=seed)) for seed in range(1500)]
    shared = np.mean([each.owners((0, 1, 2))[0] == each.owners((1, 2, 3))[0] for each in routers])
    assert shared == pytest.approx(0.5**2, abs=0.04)


def test_owners_are_distinct_and_spread_over_all_nodes():
    run, _ = random_run(8, families=2000, owners=3)
    assert all(len(set(owners)) == 3 for owners in run.owners.tolist())
    assert len(Counter(run.owners.ravel().tolist())) == 8
    assert sorted(np.concatenate(run.cells)) == list(range(run.layout.size))
