"""Whatever a provider refuses or gets wrong, the view equals the node's own logs."""

import time
from random import Random

import pytest
from nodes import FINALITY, TOKENS, Provider, Raw, Refuse
from scanner import shown


def ends(params):
    return [int(params[0][key], 16) for key in ("fromBlock", "toBlock")]


def limit(refusal, blocks=1000, logs=1000, addresses=1000):
    def play(method, params, result):
        if method == "eth_getLogs":
            first, last = ends(params)
            if (
                last - first >= blocks
                or len(result) > logs
                or len(params[0].get("address", [])) > addresses
            ):
                raise refusal(first, last)
        return result

    return play


ALCHEMY = (
    "Under the Free tier, up to a 10 block range. this block range should work: [{:#x}, {:#x}]"
)
PROVIDERS = {
    "geth": limit(lambda *_: Refuse("exceed maximum block range: 7", -32000), blocks=7),
    "erigon": limit(lambda *_: Refuse("invalid", data="narrow your filter"), logs=5),
    "reth": limit(
        lambda a, b: Refuse(f"query exceeds max results 4, retry with the range {a}-{b}"), logs=4
    ),
    "nethermind": limit(lambda *_: Refuse("Too many logs requested"), logs=1),
    "alchemy": limit(lambda a, _: Refuse(ALCHEMY.format(a, a + 9), -32600, 400), blocks=10),
    "infura": limit(lambda *_: Refuse("query returned more than 10000 results"), logs=6),
    "quicknode": limit(lambda *_: Raw(413), blocks=5),
    "ankr": limit(lambda *_: Refuse("block range is too wide", -32600), blocks=3),
    "wordless": limit(lambda *_: Refuse("no", -32047), blocks=8),
    "addresses": limit(lambda *_: Refuse("too many addresses"), addresses=1),
}


def test_ranges_adapt_to_every_provider(scanner, history):
    for name, play in PROVIDERS.items():
        with Provider(history, play) as provider:
            scanner.to_head(provider)
        assert scanner.rows() == shown(history.logs()), name
        for table in ("logs", "canonical_blocks", "checkpoints", "scan_coverage"):
            scanner.ch.run(f"TRUNCATE {table}")


def test_a_range_that_times_out_is_made_smaller(scanner, history):
    def play(method, params, result):
        if method == "eth_getLogs" and ends(params) == [0, 31]:
            time.sleep(1.5)
        return result

    with Provider(history, play) as provider:
        scanner.to_head(provider, "--timeout", 1, "--requests", 1)
    assert ends([provider.filters()[1]]) == [0, 15]
    assert scanner.rows() == shown(history.logs())


def test_rate_limits_and_broken_replies_are_outlasted(scanner, history):
    random = Random(2)
    faults = [
        Raw(429),
        Raw(429, b"slow down", {"Retry-After": 0}),
        Refuse("project ID request rate exceeded"),
        Raw(502, b"<html>Bad Gateway</html>"),
        Raw(200, b'[{"jsonrpc":"2.0","id":1,"result":[', {"Content-Length": 500}),
        Raw(200, b'{"jsonrpc":"2.0","id":1,"result":[{"addr'),
        Raw(200, b'{"jsonrpc":"2.0","id":2,"result":null}'),
    ]
    unplayed = faults * 2

    def play(method, params, result):
        if unplayed and method != "eth_chainId" and random.random() < 0.2:
            raise unplayed.pop()
        return PROVIDERS["ankr"](method, params, result)

    with Provider(history, play) as provider:
        scanner.to_head(provider)
    assert not unplayed
    assert scanner.rows() == shown(history.logs())


def test_retry_after_is_obeyed(scanner, history):
    asked_at = []

    def play(method, params, result):
        if method == "eth_getLogs" and "address" in params[0]:
            asked_at.append(time.monotonic())
            if len(asked_at) == 1:
                raise Raw(429, headers={"Retry-After": 1})
        return result

    with Provider(history, play) as provider:
        assert "rate limit" in scanner.to_head(provider, "--requests", 1).stderr
    assert asked_at[1] - asked_at[0] >= 1
    assert provider.filters()[0] == provider.filters()[1]


@pytest.mark.parametrize("is_old", [True, False], ids=["silent", "refusing"])
def test_a_lagging_node_leaves_no_gap(scanner, history, is_old):
    lagging = iter([True] * 4)
    is_lagging = False

    def play(method, params, result):
        nonlocal is_lagging
        if method == "eth_getBlockByNumber" and params[0].startswith("0x"):
            is_lagging = int(params[0], 16) > 40 and next(lagging, False)
            return None if is_lagging and is_old else result
        if method == "eth_getLogs" and is_lagging:
            if not is_old:
                raise Refuse("block range extends beyond current head block", -32602)
            return [log for log in result if int(log["blockNumber"], 16) <= 40]
        return result

    with Provider(history, play) as provider:
        scanner.run(provider, "--confirmations", 0, "--requests", 1)
    assert next(lagging, None) is None
    assert scanner.rows() == shown(history.logs())


def test_a_node_that_stays_behind_fails_the_run(scanner, history):
    def play(method, params, result):
        if method == "eth_getBlockByNumber" and params[0] not in ("latest", "finalized", "0x51"):
            return result if int(params[0], 16) <= 40 else None
        return result

    with Provider(history, play) as provider:
        failed = scanner.attempt([provider], "--confirmations", 0, "--retry-for", 0)
    assert failed.returncode == 1 and "does not have block" in failed.stderr
    assert scanner.checkpoint() == 31
    assert scanner.rows() == shown(history.logs(last=31))


@pytest.mark.parametrize("max_batch", [0, 3])
def test_an_old_node_has_no_times_no_finality_and_small_batches(scanner, history, max_batch):
    def play(method, params, result):
        if params[:1] == ["finalized"]:
            raise Refuse("invalid block tag", -32602)
        if method == "eth_getLogs":
            return [{k: v for k, v in log.items() if k != "blockTimestamp"} for log in result]
        return result

    with Provider(history, play, max_batch) as provider:
        assert "64 confirmations" in scanner.run(provider).stderr
        assert scanner.rows() == shown(history.logs(last=history.head - 64))
        scanner.to_head(provider)
    assert scanner.rows() == shown(history.logs())


def test_final_logs_that_have_their_time_need_no_header(scanner, history):
    with Provider(history) as provider:
        scanner.run(provider)
    last_blocks = {asked["toBlock"] for asked in provider.filters()}
    # The checks look at the two ends.
    between = {log["blockNumber"] for log in history.logs(first=19, last=40)} - last_blocks
    assert between and not between & set(provider.asked("eth_getBlockByNumber"))
    assert scanner.rows() == shown(history.logs(last=history.head - FINALITY))


def test_no_log_is_lost_to_its_indexes(scanner, history):
    zero = {"logIndex": "0x0", "transactionIndex": "0x0", "transactionHash": "0x" + "0" * 64}

    def garbled(logs):
        return [log | zero for log in logs for _ in range(1 + (log["address"] == TOKENS[0]))]

    def play(method, params, result):
        if method != "eth_getLogs":
            return result
        return garbled(result) + [log | {"removed": True} for log in result]

    with Provider(history, play) as provider:
        scanner.list(TOKENS[:1])
        scanner.to_head(provider)
        scanner.list(TOKENS)
        scanner.to_head(provider)
        scanner.run(provider, "--repair")
    assert scanner.ch.value("SELECT count() FROM logs FINAL") == len(garbled(history.logs()))
    assert scanner.rows() == shown(garbled(history.logs()))


def test_a_failure_names_its_cause_and_never_the_key(scanner, history):
    def spent(method, params, result):
        if method == "eth_getLogs":
            raise Raw(402, f"no credit left for {Provider.KEY}".encode())
        return result

    def crowded(method, params, result):
        return limit(lambda *_: Refuse("Too many logs requested"), logs=0)(method, params, result)

    for play, cause in [(spent, "quota is spent"), (crowded, "Too many logs")]:
        with Provider(history, play) as provider:
            failed = scanner.attempt([provider], "--retry-for", 0)
        status = scanner.status()
        assert (failed.returncode, status.returncode) == (1, 1)
        assert cause in failed.stderr and cause in status.stdout
        assert Provider.KEY not in failed.stdout + failed.stderr + status.stdout + status.stderr
    for scheme in ("http", "wss"):
        provider.url = provider.url.replace("http", scheme)
        failed = scanner.attempt([provider])
        assert failed.returncode == 1 and Provider.KEY not in failed.stdout + failed.stderr
    assert "never answered" in scanner.status().stderr
    scanner.to_head(history)
    assert scanner.status().returncode == 0
