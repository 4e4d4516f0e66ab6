"""These tests fail on purpose."""

from shop.stock import Stock


def test_two_orders():
    stock = Stock(on_hand=8)
    for amount in (5, 4):
        stock.reserve(amount)
