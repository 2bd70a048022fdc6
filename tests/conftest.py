import itertools
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.clickhouse import BINARY, ROOT, ClickHouse, evm_decode
from tests.support.server import Server
from tests.support.tables import create_raw_tables

databases = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--wire", default="arrow", choices=["arrow", "native", "cloud"])


@pytest.fixture(scope="session")
def engine(request, tmp_path_factory):
    clickhouse = ClickHouse(tmp_path_factory.mktemp("clickhouse"), request.config.option.wire)
    yield clickhouse
    clickhouse.close()


@pytest.fixture
def ch(engine):
    """ClickHouse, in an empty database."""
    name = f"test_{next(databases)}"
    engine.run(f"CREATE DATABASE {name}; USE {name}")
    return engine


@pytest.fixture
def self_hosted(engine):
    """For a test that reads or changes the files of `evm-decode install`."""
    if engine.wire == "cloud":
        pytest.skip("Cloud has no such files")


@pytest.fixture(scope="session")
def url(engine):
    """The engine's HTTP interface. With no `--database`, a command works in that of `ch`."""
    with Server(engine).in_thread() as address:
        yield address


@pytest.fixture
def warehouse(ch):
    """Empty raw tables and an empty registry."""
    create_raw_tables(ch)
    ch.run(evm_decode("sql", "registry"))
    return ch


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ.get("EVM_DECODE_CORPUS") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        assert not os.environ.get("EVM_DECODE_CORPUS"), f"{folder} is missing"
        pytest.skip("the corpus of real chain data is not in ../shared/data")
    return folder.resolve()


@pytest.fixture
def cli(tmp_path):
    """Runs the program in a temporary folder, with none of the user's keys or proxies."""

    def run(*args, env=None, **options):
        return subprocess.run(
            [BINARY, *map(str, args)],
            cwd=tmp_path,
            env=env or {},
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )

    return run
