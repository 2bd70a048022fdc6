"""`check`, on a healthy server and on each kind of broken one."""

import itertools
import os
import re
import socket

import pytest

from tests.support import cloud
from tests.support.clickhouse import evm_decode

CREATE = "evm-decode sql functions | clickhouse client"
INSTALL = "sudo evm-decode install"
VERSION = evm_decode("--version").split()[1]
STAMPS = itertools.count(1)


@pytest.fixture
def check(ch, url, cli):
    def check():
        result = cli("check", "--url", url)
        lines = dict(re.split(": +", line, maxsplit=1) for line in result.stdout.splitlines())
        assert (result.returncode == 0) == (result.stderr == "")
        return lines.get("UDF"), lines.get("SQL functions"), result.stderr

    yield check
    ch.run("SYSTEM RELOAD FUNCTIONS")
    ch.run(evm_decode("sql", "functions"))
    assert check()[2] == ""


@pytest.fixture
def replace(ch, check, self_hosted):
    """Changes a file of the install until the test ends."""
    kept = {}

    def write(path, content):
        path.unlink()
        path.write_bytes(content)
        path.chmod(0o755)
        # ClickHouse looks for a change of whole seconds.
        os.utime(path, (stamp := next(STAMPS), stamp))
        ch.run("SYSTEM RELOAD FUNCTIONS")

    def replace(name, change):
        path = ch.udfs / name
        write(path, change(kept.setdefault(path, path.read_bytes())))

    yield replace
    for path, content in kept.items():
        write(path, content)


def without(pattern):
    function = rb"<function>\s*<name>%s</name>.*?</function>" % pattern
    return lambda xml: re.sub(function, b"", xml, flags=re.DOTALL)


def test_a_healthy_server(ch, check):
    wire = ch.wire.replace("cloud", "native")
    udf, functions = f"{VERSION}, loaded, on the {wire} wire", f"{VERSION}, all match"
    assert check() == (udf, functions, "")


def test_sql_functions_that_are_missing_or_changed(ch, check):
    ch.run("DROP FUNCTION evm_decode_call; CREATE OR REPLACE FUNCTION _evm_text AS (x) -> x")
    _, functions, advice = check()
    assert functions == "1 missing (evm_decode_call); 1 different (_evm_text)"
    assert ("functions.sql" if ch.wire == "cloud" else CREATE) in advice
    assert INSTALL not in advice


def test_a_server_that_has_nothing(ch, check, replace):
    replace("evm_decode_function.xml", without(rb"\w+"))
    for name in re.findall(r"FUNCTION (\w+)", evm_decode("sql", "functions")):
        ch.run(f"DROP FUNCTION {name}")
    udf, functions, advice = check()
    assert (udf, functions) == ("not loaded", "not created")
    assert INSTALL in advice and CREATE in advice


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("evm_decode_function.xml", without(b"_evm_version"), "before 0.2.0"),
        ("evm_decode_function.xml", without(b"_evm_abi_index"), "1 missing (_evm_abi_index)"),
        ("evm-decode", lambda _: b"#!/bin/sh\nexit 3\n", "does not run"),
    ],
    ids=["first release", "incomplete", "broken"],
)
def test_a_udf_that_needs_installing_again(check, replace, name, change, said):
    replace(name, change)
    udf, _, advice = check()
    assert said in udf
    assert INSTALL in advice


def test_a_udf_of_another_version(ch, check, replace):
    replace("evm_decode_function.xml", without(b"_evm_version"))
    ch.run("CREATE FUNCTION _evm_version AS (x) -> map('version', '9.9.9', 'wire', 'arrow')")
    udf, _, advice = check()
    ch.run("DROP FUNCTION _evm_version")
    assert udf == "9.9.9, loaded, on the arrow wire"
    assert INSTALL in advice


def test_cloud_without_its_sql(ch, check):
    if ch.wire != "cloud":
        pytest.skip("only Cloud has SQL functions in place of the executable ones")
    ch.run("DROP FUNCTION _evm_version")
    udf, _, advice = check()
    ch.run(cloud.bundles().joinpath("functions.sql").read_text())
    assert udf == "attached, but functions.sql has not been run"
    assert "clickhouse client < functions.sql" in advice and "upload" not in advice


def test_no_server(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    result = cli("check", "--url", f"http://me:secret@127.0.0.1:{port}")
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot reach" in result.stderr and "secret" not in result.stderr
    assert "--url" in cli("check").stderr
