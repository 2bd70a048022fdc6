import pytest
from models import TOKEN, Models, arrive

from chain import PAY, TRANSFER, add_abis, register


@pytest.fixture
def project(warehouse, tmp_path):
    return Models(warehouse, tmp_path)


@pytest.fixture
def three_months(warehouse):
    add_abis(warehouse, {TOKEN: f"{TRANSFER}\n{PAY}"})
    register(warehouse, (TOKEN, ""))
    arrive(warehouse, 101, 201, 301)
    return warehouse
