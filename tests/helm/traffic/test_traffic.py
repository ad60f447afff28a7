"""One run of the traffic benchmark's drains, on two real kubelets with kube-proxy."""
import pytest

from installed import installed
from load import NEW, RATE
from shop import DRAINED, DRAINS, conclusive


def drain(shop, name):
    _, way, values = DRAINS[name]
    with installed(shop.cluster, values) as evictd:
        try:
            outcome = conclusive(lambda: shop.drain(way, evictd))
        finally:
            if evictd:
                print(evictd.output()[-20000:])  # pytest shows it if the test failed
    print(*outcome.story(), sep="\n")
    assert outcome.sent[NEW] > outcome.took * RATE * len(DRAINED) / 2
    return outcome


def test_kubectl_alone_loses_requests_to_every_service(shop):
    """This is the control, which shows that the clients can see a loss."""
    losers = {failure.service for failure in drain(shop, "kubectl").failed()}
    assert losers == {app.name for app in DRAINED}


@pytest.mark.parametrize("name", ["evictd", "webhook"])
def test_a_drain_loses_no_request(shop, name):
    lost = len(drain(shop, name).failed())
    assert lost == 0
