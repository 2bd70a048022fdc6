import itertools
import subprocess
from random import Random

import pytest
from nodes import Anvil
from scanner import Scanner

import tests.support.server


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


@pytest.fixture
def scanner(ch, url, tmp_path):
    return Scanner(ch, url, tmp_path)


@pytest.fixture
def on_write(monkeypatch):
    """Sets what happens once ClickHouse has done a write, and before the client hears of it."""
    answer, actions = tests.support.server.answer, [lambda: None]

    def answer_then_act(ch, session, parameters, body):
        result = answer(ch, session, parameters, body)
        if "query" in parameters or body.startswith((b"INSERT", b"ALTER")):
            actions[-1]()
        return result

    monkeypatch.setattr(tests.support.server, "answer", answer_then_act)
    return actions.append


@pytest.fixture
def killed(on_write):
    """Runs a command, kills it at a given write, and returns whether it got that far."""

    def run(command, write, **options):
        writes = itertools.count(1)
        on_write(lambda: next(writes) == write and process.kill())
        with subprocess.Popen(command, env={}, **options) as process:
            assert process.wait() <= 0
        on_write(lambda: None)
        return process.returncode < 0

    return run
