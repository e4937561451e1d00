from bayesfleet.formats import read_network
from tests.services.tap import live_cost
from tests.support import SHARED, needs_shared


@needs_shared
async def test_alarm_on_the_socket_and_in_the_metrics():
    alarm = read_network(SHARED / "networks/alarm.bif.gz")
    forecast, exact = [
        await live_cost(alarm, rows=4_000_000, sites=2, batch=1000, protocol=protocol)
        for protocol in ("forecast", "exact")
    ]
    assert forecast.socket < min(1_000_000, exact.socket) and exact.socket < 2_500_000
    for cost in (forecast, exact):
        assert cost.status == cost.metrics
        assert 5 <= (cost.socket - cost.metrics) / cost.messages <= 20
