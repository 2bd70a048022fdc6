from random import Random

import pytest
from calls import deploy, trade
from nodes import Anvil
from scanner import Scanner


@pytest.fixture
def anvil():
    with Anvil.start() as node:
        yield node


@pytest.fixture(scope="session")
def history():
    """A chain of 81 blocks that no test changes."""
    with Anvil.start() as node:
        node.grow(Random(1), 80)
        yield node


@pytest.fixture(scope="session")
def traded():
    """A chain with two rounds of a router's calls, in blocks 3 to 8, that no test changes."""
    with Anvil.start() as node:
        deploy(node)
        trade(node, 2)
        yield node


@pytest.fixture
def scanner(ch, url, tmp_path):
    return Scanner(ch, url, tmp_path)
