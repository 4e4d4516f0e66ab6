"""These tests fail on purpose."""

from shop import fares


def test_price():
    total = fares.price(3, [{"age": 30}, {"aeg": 9}])
    assert total == 6


def test_quote():
    status, _ = fares.quote({"zone": "2", "riders": []})
    assert status == 200
