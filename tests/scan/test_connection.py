"""How a command reaches ClickHouse, and what it says if it cannot."""

import subprocess
from types import SimpleNamespace

import pytest

from tests.support.clickhouse import ClickHouse, user_xml
from tests.support.node import Node
from tests.support.proxy import Proxy

PASSWORD = "p@ss/w:rd#é"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A key and its certificate for loopback, signed by itself."""
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=sandbox -keyout - -out -"
    extensions = ["subjectAltName=IP:127.0.0.1", "basicConstraints=critical,CA:FALSE"]
    options = [part for extension in extensions for part in ("-addext", extension)]
    path.write_bytes(subprocess.run(command.split() + options, capture_output=True).stdout)
    return path


@pytest.fixture(scope="module")
def secure(real_server, certificate, tmp_path_factory):
    me = user_xml("me", "ALL ON *.*", password=PASSWORD)
    with (
        ClickHouse(tmp_path_factory.mktemp("clickhouse"), users=me) as server,
        Proxy(server, certificate) as proxy,
    ):
        yield proxy.origin


def test_https_with_a_login_in_any_place(cli, secure, certificate):
    trusted = {"SSL_CERT_FILE": str(certificate)}
    login = {"CLICKHOUSE_URL": secure, "CLICKHOUSE_USER": "me", "CLICKHOUSE_PASSWORD": PASSWORD}
    for args, env in [
        (["--url", secure, "--user", "me", "--password", PASSWORD, "--ca-file", certificate], {}),
        (["--url", secure.replace("//", f"//me:{PASSWORD}@")], trusted),
        ([], login | trusted),
    ]:
        done = cli("check", *args, env=env)
        assert done.returncode == 0, done.stderr
    assert PASSWORD not in cli("check", "--help", env=login).stdout


def test_a_failure_is_one_line_without_the_password(ch, cli, secure, certificate):
    with Proxy(ch) as proxy:
        closed = proxy.origin
    trusted = ["--ca-file", certificate]
    for url, args, cause in [
        (secure.replace("//", f"//me:{PASSWORD}x@"), trusted, 'refused the user "me"'),
        (secure, ["--password", PASSWORD], "certificate"),
        (secure, [*trusted, "--user=me", "--password", PASSWORD, "--database=nope"], "nope"),
        (f"{secure}/nope?user=me&password={PASSWORD}", trusted, "nope"),
        (closed.replace("//", f"//me:{PASSWORD}@"), [], f"cannot reach ClickHouse at {closed}"),
        (f"me:{PASSWORD}@127.0.0.1", [], "must look like http://"),
    ]:
        failed = cli("check", "--url", url, *args)
        [line] = failed.stderr.splitlines()
        assert failed.returncode == 1 and cause in line
        assert "p@ss" not in line and len(line) < 200


def test_an_explorer_is_trusted_as_clickhouse_is_and_loopback_skips_the_proxy(ch, cli, certificate):
    contract = "0x" + "a" * 40
    verified = {"match": "match", "abi": [{"type": "event", "name": "Paid", "inputs": []}]}
    with (
        Node({"sourcify": {contract: verified}}) as explorer,
        Proxy(SimpleNamespace(port=explorer.server_port), certificate) as secure,
        Proxy(ch) as unwanted,
    ):
        env = dict.fromkeys(["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"], unwanted.origin)
        env |= {f"{name}_URL": secure.origin for name in ["SOURCIFY", "BLOCKSCOUT", "ETHERSCAN"]}
        env |= {"CHAINSCOUT_URL": secure.origin, "SSL_CERT_FILE": str(certificate)}
        for command in [["abi", "fetch", "--chain", 1, contract], ["check", "--url", ch.url]]:
            done = cli(*command, env=env)
            assert done.returncode == 0, done.stderr
