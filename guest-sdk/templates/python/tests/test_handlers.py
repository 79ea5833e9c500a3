import pytest
from contract import GetQuoteError, Order, Product
from leveret.testing import Host

from handlers import get_quote, process_order


def test_an_order_is_priced():
    with Host() as host:
        process_order(Order(order_id="A-1", sku="latte", quantity=2))
    assert host.published[0].payload.total_cents == 800


def test_an_unknown_product_has_no_quote():
    with pytest.raises(GetQuoteError.UnknownSku):
        get_quote(Product(sku="soup"))
