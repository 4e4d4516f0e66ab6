"""These tests fail on purpose."""

import secrets

import pytest
from shop import database


@pytest.fixture(scope="session")
def orders():
    return database.connect("db.invalid", password=secrets.token_hex(8))


@pytest.mark.parametrize("number", range(20))
def test_order(orders, number):
    assert number in orders
