"""`abi fetch`, against mocks of the explorers on the loopback address."""

import csv
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from chain import address, insert, log, topic, word
from tests.support.clickhouse import ROOT

A, B, C, D = map(address, range(4))
KEY = "SECRETKEY123"


def abi(name):
    return [{"type": "event", "name": name, "inputs": []}]


def sourcify(name, *implementations):
    proxy = {
        "isProxy": bool(implementations),
        "implementations": [{"address": a} for a in implementations],
    }
    return 200, {"match": "match", "abi": abi(name), "proxyResolution": proxy}


def blockscout(name, *implementations, key="address_hash"):
    reply = {"name": name, "implementations": [{key: a} for a in implementations]}
    return 200, reply | ({"abi": abi(name)} if name else {})


def etherscan(name, implementation=""):
    source = {
        "ABI": json.dumps(abi(name)) if name else "Contract source code not verified",
        "ContractName": name,
    }
    source |= {"Proxy": str(int(bool(implementation))), "Implementation": implementation}
    return 200, {"status": "1", "message": "OK", "result": [source]}


def refusal(cause):
    return 200, {"status": "0", "message": "NOTOK", "result": cause}


UNKNOWN = {
    "sourcify": (404, {"match": None}),
    "blockscout": (404, {"message": "Not found"}),
    "etherscan": etherscan(""),
    "chainscout": (404, {"error": "Chain not found"}),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        service = url.path.split("/")[1]
        subject = parse_qs(url.query).get("address", [url.path.split("/")[-1]])[0]
        self.server.requests.append((service, self.path, time.monotonic()))
        replies = self.server.replies.get((service, subject), [UNKNOWN[service]])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if reply == "hang":
            self.rfile.read()
            return
        status, body, *headers = reply
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.replies = {
            ("chainscout", "1"): [(200, {"explorers": [{"url": f"{server.url}/blockscout/"}]})]
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(cli, mock):
    def run(*arguments, key=KEY, chain=1):
        env = {
            f"{name.upper()}_URL": f"{mock.url}/{name}"
            for name in ("sourcify", "chainscout", "etherscan")
        }
        result = cli(
            "abi", "fetch", "--chain", chain, *arguments, env=env | {"ETHERSCAN_API_KEY": key}
        )
        assert KEY not in result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def stored(tmp_path):
    def rows():
        with (tmp_path / "contracts_abi.csv").open() as file:
            return [
                (
                    row["contract_address"],
                    row["implementation_address"],
                    json.loads(row["abi_json"])[0]["name"],
                    row["source"],
                )
                for row in csv.DictReader(file)
            ]

    return rows


def test_the_services_are_asked_in_order(mock, fetch, stored):
    mock.replies |= {("sourcify", A): [sourcify("S")], ("blockscout", B): [blockscout("B")]}
    mock.replies |= {("blockscout", C): [blockscout("")], ("etherscan", C): [etherscan("E")]}
    assert fetch(A.upper(), B, C, A).returncode == 0
    assert stored() == [
        (A, "", "S", "sourcify"),
        (B, "", "B", "blockscout"),
        (C, "", "E", "etherscan"),
    ]
    paths = [path for _, path, _ in mock.requests]
    assert paths[0].startswith(f"/sourcify/v2/contract/1/{A}?fields=abi")
    assert paths[2:4] == ["/chainscout/api/chains/1", f"/blockscout/api/v2/smart-contracts/{B}"]
    assert paths[6:] == [
        f"/etherscan/v2/api?chainid=1&module=contract&action=getsourcecode&address={C}&apikey={KEY}"
    ]


UNRESOLVED = (200, {"abi": abi("Proxy"), "proxyResolution": {"proxyResolutionError": {}}})


@pytest.mark.parametrize(
    "replies",
    [
        {"sourcify": sourcify("Proxy", B, C)},
        {"blockscout": blockscout("Proxy", B)},
        {"blockscout": blockscout("Proxy", B, key="address")},
        {"sourcify": UNRESOLVED, "blockscout": blockscout("", B)},
        {"etherscan": etherscan("Proxy", B)},
    ],
)
def test_proxies_and_diamonds_are_followed(mock, fetch, stored, replies):
    mock.replies |= {(service, A): [reply] for service, reply in replies.items()}
    mock.replies |= {
        ("sourcify", B): [sourcify("First", C)],
        ("sourcify", C): [sourcify("Second", A, B)],
    }
    assert fetch(A).returncode == 0
    assert [row[:3] for row in stored()] == [(A, "", "Proxy"), (A, B, "First"), (A, C, "Second")]


@pytest.mark.parametrize(
    "replies",
    [
        {"blockscout": blockscout("Proxy", B)},
        {"blockscout": blockscout("Proxy"), "etherscan": etherscan("Proxy", B)},
    ],
)
def test_a_fallback_makes_the_next_service_be_asked(mock, fetch, stored, replies):
    status, denial = sourcify("Lido")
    denial["abi"].append({"type": "fallback"})
    mock.replies |= {("sourcify", A): [(status, denial)], ("sourcify", B): [sourcify("Vault")]}
    assert "only one service said" in fetch(A, key="").stderr
    mock.replies |= {(service, A): [reply] for service, reply in replies.items()}
    assert fetch(A).stderr == ""
    assert stored() == [(A, "", "Lido", "sourcify"), (A, B, "Vault", "sourcify")]


def test_a_clone_needs_only_its_implementation(mock, fetch, stored):
    mock.replies["blockscout", A] = [blockscout("", B)]
    assert fetch(A).returncode == 1
    mock.replies["sourcify", B] = [sourcify("Vault")]
    assert fetch(A).returncode == 0
    assert stored() == [(A, B, "Vault", "sourcify")]


def test_a_proxy_is_named_for_its_implementation_and_a_diamond_is_not(mock, fetch, tmp_path):
    replies = {A: ["Proxy", C], B: ["Diamond", C, D], C: ["Vault"], D: ["Loupe"]}
    mock.replies |= {("blockscout", a): [blockscout(*reply)] for a, reply in replies.items()}
    assert fetch(A, B).returncode == 0
    rows = csv.DictReader((tmp_path / "contracts_abi.csv").read_text().splitlines())
    own = [row["contract_name"] for row in rows if not row["implementation_address"]]
    assert own == ["Vault", "Diamond"]


@pytest.mark.parametrize(
    ("source", "name", "chains"),
    [("sourcify", "Same", [""]), ("sourcify", "Other", ["", "10"]), ("manual", "Other", [""])],
)
def test_a_row_for_all_chains_stays(mock, fetch, tmp_path, source, name, chains):
    path = tmp_path / "contracts_abi.csv"
    text = json.dumps(abi("Same"), separators=(",", ":"))
    with path.open("w") as file:
        csv.writer(file).writerows([["contract_address", "abi_json", "source"], [A, text, source]])
    mock.replies["sourcify", A] = [sourcify(name)]
    assert fetch(A, chain=10).returncode == 0
    assert [row.get("chain_id", "") for row in csv.DictReader(path.open())] == chains


@pytest.mark.parametrize(
    ("service", "reply", "cause"),
    [
        ("sourcify", UNKNOWN["sourcify"], "the contract is not verified"),
        (
            "sourcify",
            (400, {"customCode": "unsupported_chain", "message": "No"}),
            "HTTP 400: unsupported_chain: No",
        ),
        ("sourcify", (429, {}, ("Retry-After", "3600")), "try again in 3600 s"),
        ("sourcify", (200, {"abi": [7]}), "cannot read its ABI"),
        ("sourcify", (503, "busy"), "HTTP 503 (4 attempts)"),
        ("sourcify", "hang", "timed out (4 attempts)"),
        ("blockscout", UNKNOWN["blockscout"], "HTTP 404: Not found"),
        ("blockscout", (422, {"message": "Invalid"}), "HTTP 422: Invalid"),
        ("blockscout", (402, {"error": "Out of credits"}), "HTTP 402: Out of credits"),
        ("blockscout", (403, "<html>", ("cf-mitigated", "challenge")), "Cloudflare"),
        ("etherscan", etherscan(""), "the contract is not verified"),
        ("etherscan", refusal(f"Invalid API Key ({KEY})"), "Invalid API Key ([key])"),
        ("etherscan", refusal("Missing or unsupported chainid"), "unsupported chainid"),
    ],
)
def test_a_failure_keeps_the_others_and_says_why(mock, fetch, stored, service, reply, cause):
    mock.replies |= {(service, A): [reply], ("sourcify", B): [sourcify("Fine")]}
    result = fetch(A, B, "--timeout", 1 if reply == "hang" else 30)
    assert (result.returncode, stored()) == (1, [(B, "", "Fine", "sourcify")])
    causes = dict(line.strip().split(": ", 1) for line in result.stderr.splitlines()[1:4])
    assert list(causes) == ["sourcify", "blockscout", "etherscan"]
    assert cause in causes[service]


@pytest.mark.parametrize(
    ("service", "limit", "good", "pause"),
    [
        ("sourcify", (429, {"customCode": "too_many_requests"}, ("Retry-After", "1")), sourcify, 1),
        (
            "blockscout",
            (429, {"message": "Too many"}, ("x-ratelimit-reset", "900")),
            blockscout,
            0.9,
        ),
        (
            "blockscout",
            (429, {"message": "Too many"}, ("x-ratelimit-reset", "-1")),
            blockscout,
            0.3,
        ),
        ("etherscan", refusal("Max calls per sec rate limit reached (3/sec)"), etherscan, 0.3),
    ],
)
def test_rate_limits_are_waited_out(mock, fetch, stored, service, limit, good, pause):
    mock.replies[service, A] = [limit, good("Late")]
    assert (fetch(A).returncode, stored()) == (0, [(A, "", "Late", service)])
    first, second = (moment for asked, _, moment in mock.requests if asked == service)
    assert second - first >= pause


def test_etherscan_needs_a_key_and_is_not_sent_a_bad_one_twice(mock, fetch):
    result = fetch(A, key="", chain=56)
    assert (
        "ETHERSCAN_API_KEY is not set" in result.stderr and "pass --blockscout-url" in result.stderr
    )
    mock.replies["etherscan", A] = [refusal("Too many invalid api key attempts")]
    fetch(A, B, "--blockscout-url", f"{mock.url}/blockscout")
    assert [service for service, *_ in mock.requests].count("etherscan") == 1


def test_an_existing_row_stays_unless_forced(mock, fetch, stored, tmp_path):
    mock.replies["sourcify", A] = [sourcify("Old"), UNKNOWN["sourcify"], sourcify("New")]
    assert [fetch(A).returncode for _ in range(3)] == [0, 0, 0]
    assert stored() == [(A, "", "Old", "sourcify")]
    fetch(A, "--force", "--regen")
    assert stored() == [(A, "", "New", "sourcify")]
    assert ",New," in (tmp_path / "event_signatures.csv").read_text()


def upgraded(block, index, implementation, proxy=A):
    return log(block, index, proxy, [topic("Upgraded(address)"), word(implementation)])


def test_earlier_implementations_come_from_the_logs(mock, fetch, stored, warehouse, url, tmp_path):
    mock.replies |= {("sourcify", a): [sourcify(n)] for a, n in [(B, "V1"), (C, "V2"), (D, "V3")]}
    mock.replies["sourcify", A] = [sourcify("Proxy", D)]
    versions = tmp_path / "abi_versions.csv"
    versions.write_text(f"Address;abi_source_address;Note\n{C};erc20;mine\n")

    def rows():
        return list(csv.reader(versions.read_text().splitlines()))[1:]

    assert "no Upgraded event" in fetch(A, "--url", url, "--logs", "logs").stderr
    not_indexed = log(101, 0, A, [topic("Upgraded(address)")], word(B))
    insert(warehouse, "logs", not_indexed, not_indexed, upgraded(102, 0, D, proxy=B))
    assert f"lack the upgrade of {A} to {D}" in fetch(A, "--url", url, "--logs", "logs").stderr
    assert rows()[1:] == [[A, B, "", "1", "101", "0"]]

    numbered = log(110, 0, A, [topic("Upgraded(uint256,address)"), word(D)], word(4))
    insert(
        warehouse, "logs", upgraded(105, 2, C), upgraded(105, 1, D), upgraded(107, 0, C), numbered
    )
    for changed in (3, 0):
        result = fetch(A, "--url", url, "--logs", "logs")
        assert (result.returncode, result.stderr) == (0, "")
        assert f"Wrote {changed} new" in result.stdout
    assert rows() == [
        [C, "erc20", "mine", "", "", ""],
        [A, B, "", "1", "101", "104"],
        [A, C, "", "1", "105", "109"],
        [A, D, "", "1", "110", "0"],
    ]
    assert [row[1:3] for row in stored()] == [("", "Proxy"), (D, "V3"), (B, "V1"), (C, "V2")]


def test_a_contract_that_is_no_proxy_has_no_upgrades(mock, fetch, stored, warehouse, url, tmp_path):
    mock.replies["sourcify", A] = [sourcify("Club")]
    insert(warehouse, "logs", upgraded(101, 0, B))
    result = fetch(A, "--url", url, "--logs", "logs")
    assert (result.returncode, result.stderr, len(stored())) == (0, "", 1)
    assert not (tmp_path / "abi_versions.csv").exists()


def test_upgrades_on_another_chain_are_left_out(mock, fetch, ch, url, tmp_path):
    mock.replies |= {("sourcify", A): [sourcify("Proxy", B)], ("sourcify", B): [sourcify("V1")]}
    ch.run(f"""
        CREATE TABLE raw ENGINE = MergeTree ORDER BY block_number AS
        SELECT chain_id, block_number, 0 AS log_index, 0 AS transaction_index,
            unhex('{word(1)}') AS transaction_hash, unhex('{A[2:]}') AS address,
            unhex('{topic("Upgraded(address)")}') AS topic0, unhex(implementation) AS topic1,
            '' AS topic2, '' AS topic3, '' AS data
        FROM values('chain_id UInt64, block_number UInt64, implementation String',
            (1, 5, '{word(B)}'), (100, 7, '{word(C)}'))""")
    assert fetch(A, "--url", url, "--logs", "raw").stderr == ""
    assert (tmp_path / "abi_versions.csv").read_text().splitlines()[1:] == [f"{A},{B},1,5,0"]


def test_a_missing_logs_table_stops_the_run(mock, fetch, ch, url):
    result = fetch(A, "--url", url, "--logs", "absent")
    assert (result.returncode, mock.requests) == (1, [])
    assert "absent" in result.stderr


def test_https_reaches_the_handshake(mock, fetch):
    """The mock speaks no TLS, so this is as far as it goes."""
    result = fetch(A, "--sourcify-url", mock.url.replace("http:", "https:"), "--timeout", 1)
    assert result.returncode == 1
    assert re.search("(?i)sourcify: .*(corrupt message|timed out)", result.stderr)


def test_an_upgrade_that_a_reorg_took_from_a_scan_is_left_out(mock, fetch, ch, url, tmp_path):
    mock.replies |= {("sourcify", A): [sourcify("Proxy", B)], ("sourcify", B): [sourcify("V1")]}
    ch.run((ROOT / "tests/scan/tables_0_2.sql").read_text())
    ch.run(f"""
        INSERT INTO logs (chain_id, block_number, block_hash, address, topic0, topic1)
        SELECT 1, block, 'old', unhex('{A[2:]}'), unhex('{topic("Upgraded(address)")}'), unhex(to)
        FROM values('block UInt64, to String', (5, '{word(B)}'), (7, '{word(C)}'));
        INSERT INTO canonical_blocks VALUES (1, 5, 'old', 1), (1, 7, 'new', 1);
        INSERT INTO checkpoints (chain_id, block_number) VALUES (1, 9)""")
    assert fetch(A, "--url", url, "--logs", "logs").stderr == ""
    assert (tmp_path / "abi_versions.csv").read_text().splitlines()[1:] == [f"{A},{B},1,5,0"]
