import pytest
from contract import Order
from handlers import charge_order
from leveret import Retryable, http
from leveret.testing import Host

ORDER = Order(order_id="A-1", sku="MUG", quantity=1, total_cents=450)


@pytest.fixture(autouse=True)
def payments_url(monkeypatch):
    monkeypatch.setenv("PAYMENTS_URL", "https://payments.example")


def test_a_charge_gives_a_receipt():
    with Host(http=lambda request: http.Response(201, b'{"chargeId": "ch_1"}')) as host:
        charge_order(ORDER)
    assert host.requests[0].headers["idempotency-key"] == "A-1"
    assert host.published[0].payload.charge_id == "ch_1"


def test_an_outage_is_retried():
    with Host(http=lambda request: http.Response(503)), pytest.raises(Retryable):
        charge_order(ORDER)
