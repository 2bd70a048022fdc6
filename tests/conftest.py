import contextlib
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clickhouse import BINARY, ROOT, ClickHouse, evm_decode
from tests.support.proxy import Proxy
from tests.support.tables import create_raw_tables

databases = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--wire", default="arrow", choices=["arrow", "native", "cloud"])
    parser.addoption(
        "--own-arrow-writer",
        action="store_true",
        help="write Arrow with ClickHouse's own code, as servers do from 26.9 on",
    )


@pytest.fixture(scope="session")
def engine(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clickhouse")
    option = request.config.option
    settings = {"output_format_arrow_use_native_writer": 1} if option.own_arrow_writer else {}
    with ClickHouse(folder, option.wire, settings=settings) as clickhouse:
        yield clickhouse


@pytest.fixture
def ch(engine):
    """ClickHouse, in an empty database."""
    name = f"test_{next(databases)}"
    client = engine.with_settings()
    client.run(f"CREATE DATABASE {name}; USE {name}")
    return client


@pytest.fixture(scope="session")
def real_server(engine):
    """For a test that needs TCP, users, or queries side by side."""
    if [int(part) for part in engine.value("SELECT version()").split(".")[:2]] < [26, 11]:
        pytest.skip("this version of chdb cannot listen")


@pytest.fixture
def start_server(request, real_server, tmp_path_factory):
    """Starts one more server, until the test ends. It takes the options of `ClickHouse`."""
    with contextlib.ExitStack() as servers:

        def start(wire=request.config.option.wire, **options):
            folder = tmp_path_factory.mktemp("clickhouse")
            return servers.enter_context(ClickHouse(folder, wire, **options))

        yield start


@pytest.fixture
def self_hosted(engine):
    """For a test that reads or changes the files of `evm-decode install`."""
    if engine.wire == "cloud":
        pytest.skip("Cloud has no such files")


@pytest.fixture
def proxy(ch):
    with Proxy(ch) as proxy:
        yield proxy


@pytest.fixture
def url(request, ch):
    """For `--url`, in the database of `ch`. It leads through `proxy` if the test has one."""
    return request.getfixturevalue("proxy").url if "proxy" in request.fixturenames else ch.url


@pytest.fixture
def on_write(proxy):
    """Sets what happens once ClickHouse has done a write, and before the client hears of it."""

    def set_action(action):
        proxy.after = lambda request: request.is_write and action()

    return set_action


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
def file_server(tmp_path):
    command = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http://[\d.:]+", server.stdout.readline()).group()
        server.terminate()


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
