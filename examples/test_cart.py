"""These tests fail on purpose."""

import pytest
from shop.cart import Cart


@pytest.fixture
def cart():
    return Cart(prices=[4.5, 12.0])


def test_average(cart):
    assert cart.average(digits="1") == 8.3
