import asyncio

import pytest

from bayesfleet import examples
from bayesfleet.formats import read_network
from bayesfleet.model import Model, Variable
from bayesfleet_services.testing import Fleet
from tests.support import cli, cli_json


def test_converts_and_never_writes_over_its_input(tmp_path):
    out = tmp_path / "demo.net"
    assert cli_json("export", "--model", examples.path("demo"), "--out", out)["exact"]
    assert read_network(out).model == read_network(examples.path("demo")).model
    cli("export", "--model", out, "--out", out, status=2)


async def test_a_live_model_as_it_stands_and_exact(tmp_path):
    out = tmp_path / "live.json"
    async with Fleet(Model((Variable("rain", ("no", "yes")),)), sites=["a"]) as fleet:
        await fleet.send("a", {"rain": ["no"] * 7_000 + ["yes"] * 3_000})
        await fleet.send("a", {"rain": ["yes"]})
        export = "export", "--at", fleet.coordinator.address, "--out", out

        assert not (await asyncio.to_thread(cli_json, *export))["exact"]
        assert read_network(out).counts == pytest.approx([7_000, 3_001], rel=0.1)
        assert read_network(out).accuracy.family_errors[0] <= 0.1 + 1e-9

        assert (await asyncio.to_thread(cli_json, *export, "--exact"))["exact"]
        assert read_network(out).counts.tolist() == [7_000, 3_001]
