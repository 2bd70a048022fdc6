import pytest

from chain import (
    PAY,
    TRANSFER,
    add_abis,
    address,
    insert,
    payment,
    trace,
    transaction,
    transfer,
)

TOKEN = address(0)


@pytest.fixture
def db(warehouse):
    """One log, transaction and trace of a registered token."""
    add_abis(warehouse, {TOKEN: f"{TRANSFER}\n{PAY}"})
    insert(warehouse, "logs", transfer(101, 0, TOKEN, 7))
    insert(warehouse, "transactions", transaction(101, 0, TOKEN, payment(7)))
    insert(warehouse, "traces", trace(101, 0, "0", TOKEN, payment(7)))
    return warehouse
