"""A node that is wrong without an error makes a scan fail, or else does no harm."""

import itertools
from random import Random

import pytest
from nodes import FINALITY, STRANGER, TOKENS, Provider, Raw, Refuse
from scanner import shown, transfer

from tests.support.cases import each_case, play
from tests.support.node import Node


@each_case("node_cases")
def test_node_cases(ch, case, tmp_path):
    play(case, ch, tmp_path)


@each_case("scan_cases")
def test_case(case, ch, tmp_path):
    play(case, ch, tmp_path)


def on_logs(change):
    """A play that changes only lists of logs."""
    return lambda method, params, got: change(params[0], got) if method == "eth_getLogs" else got


def block_of(log):
    return int(log["blockNumber"], 16)


def values(scanner):
    return sorted(int(row[-1]) for row in scanner.rows())


@pytest.mark.parametrize("how", ["silent", "error", "headers"])
def test_pruned_history_is_named_with_its_first_block(scanner, history, how):
    first = min(block_of(log) for log in history.logs([*TOKENS, STRANGER], first=30))

    def pruned(method, params, result):
        if method == "eth_getLogs":
            if how == "error" and int(params[0]["fromBlock"], 16) < first:
                raise Refuse("pruned history unavailable", 4444)
            return [log for log in result if block_of(log) >= first]
        is_old = isinstance(result, dict) and int(result["number"], 16) < first
        return None if how == "headers" and is_old else result

    with Provider(history, pruned) as provider:
        failed = scanner.attempt([provider])
        assert failed.returncode == 1 and "pruned" in failed.stderr
        assert scanner.rows() == [] and scanner.status().returncode == 1
        named = int(failed.stderr.split("--from-block ")[1].split()[0])
        assert history.logs(first=named) == history.logs(first=first)
        scanner.to_head(provider, "--from-block", first)
    assert scanner.rows() == shown(history.logs(first=first))


@pytest.mark.parametrize("lag", [2, 12, 50])
def test_logs_from_a_node_that_lags_do_not_count_as_read(scanner, history, lag):
    behind = on_logs(lambda _, logs: [one for one in logs if block_of(one) <= history.head - lag])
    with Provider(history, behind) as provider:
        done = scanner.attempt([provider], "--confirmations", 0, "--retry-for", 0)
    assert done.returncode == bool(history.logs(first=history.head - lag + 1))
    scanner.to_head(history)
    assert scanner.rows() == shown(history.logs())


def test_a_balancer_that_sends_every_other_call_to_a_node_that_lags(scanner):
    class Balancer(Node):
        turns = itertools.cycle([20, 0, 0, 20, 0])

        def eth_getLogs(self, wanted):
            logs, lag = super().eth_getLogs(wanted), next(self.turns)
            return [log for log in logs if block_of(log) <= 200 - lag]

    with Balancer({"head": 200, "busy": True, "logs": [transfer(5), transfer(185)]}) as node:
        scanner.run(node, "--requests", 1)
    assert values(scanner) == [5, 185]


@pytest.mark.parametrize(("limit", "end"), [(3, "first"), (7, "last"), (16, "first")])
def test_lists_that_are_cut_at_any_count(scanner, history, limit, end):
    cut = on_logs(lambda _, logs: logs[:limit] if end == "first" else logs[-limit:])
    with Provider(history, cut) as provider:
        scanner.to_head(provider)
    assert scanner.rows() == shown(history.logs())


def test_a_cut_list_of_one_block_is_completed_from_receipts_or_refused(scanner, anvil):
    anvil.mine(*(anvil.transfer(TOKENS[0]) for _ in range(9)))
    anvil.mine(anvil.transfer(STRANGER))
    cut = on_logs(lambda _, logs: logs[:5])

    def cut_without_receipts(method, params, result):
        if method == "eth_getBlockReceipts":
            raise Refuse("method not found", -32601)
        return cut(method, params, result)

    with Provider(anvil, cut_without_receipts) as provider:
        failed = scanner.attempt([provider], "--confirmations", 0, "--retry-for", 0)
        assert failed.returncode == 1 and "cuts its lists at 5 logs" in failed.stderr
        provider.play = cut
        scanner.to_head(provider)
    assert scanner.rows() == shown(anvil.logs())


def test_logs_that_are_listed_twice_count_once(scanner, history):
    with Provider(history, on_logs(lambda _, logs: logs + logs)) as provider:
        scanner.list(TOKENS[:1])
        scanner.to_head(provider)
    assert scanner.rows() == shown(history.logs(TOKENS[:1]))


@pytest.mark.parametrize("error", [None, "requested epoch was a null round ({})"])
def test_heights_without_a_block_are_passed_wherever_they_fall(scanner, error):
    rounds = [[1, 2], [28, 36], [99, 100], [150, 190], [195, 195]]
    state = {"head": 200, "finalized": 101, "null_rounds": rounds, "null_round_error": error}
    with Node(state | {"logs": [transfer(5), transfer(40), transfer(191)]}) as node:
        scanner.run(node, "--to-block", 100)
        scanner.run(node, "--confirmations", 5)
    assert (values(scanner), scanner.checkpoint()) == ([5, 40, 191], 195)


def test_a_node_that_takes_one_address_and_no_list(scanner, history):
    def blockscout(asked, logs):
        if isinstance(asked.get("address"), list):
            raise Refuse("invalid params", -32602)
        return logs

    with Provider(history, on_logs(blockscout)) as provider:
        scanner.to_head(provider)
    assert scanner.rows() == shown(history.logs())


def test_a_node_that_wants_an_address_is_checked_by_its_receipts(scanner, history):
    def public(asked, logs):
        if "address" not in asked:
            raise Refuse("Please specify an address in your request", -32701)
        return [log for log in logs if block_of(log) >= first]

    with Provider(history, on_logs(public)) as provider:
        first = 30
        assert "pruned" in scanner.attempt([provider]).stderr
        first = 0
        scanner.to_head(provider)
    assert scanner.rows() == shown(history.logs())


def test_a_rate_limit_that_never_ends_fails_the_run(scanner, history):
    def limited(*_):
        raise Refuse("rate limit exceeded")

    with Provider(history, on_logs(limited)) as provider:
        failed = scanner.attempt([provider], "--retry-for", 0)
    assert failed.returncode == 1 and "rate limit" in failed.stderr


def test_a_finalized_call_that_fails_is_asked_again(scanner, history):
    faults = [Raw(504), Raw(502), Raw(502), Raw(502)][::-1]

    def flaky(method, params, result):
        if params[:1] == ["finalized"] and faults:
            raise faults.pop()
        return result

    with Provider(history, flaky) as provider:
        scanner.run(provider)
    assert scanner.checkpoint() == history.head - FINALITY


@pytest.mark.parametrize("per_block", [None, 2, 1], ids=["uneven", "even", "even-and-long"])
def test_the_checks_add_less_than_a_tenth(scanner, per_block):
    class Limited(Node):
        calls = 0

        def reply(self, call):
            self.calls += 1
            asked = call["params"][0] if call["method"] == "eth_getLogs" else None
            if asked and int(asked["toBlock"], 16) - int(asked["fromBlock"], 16) >= 25:
                return {"id": call["id"], "error": {"message": "exceed maximum block range: 25"}}
            return super().reply(call)

    random, blocks = Random(1), range(1, 6000, 1 if per_block == 1 else 5)
    logs = [transfer(n) | {"times": per_block or random.randint(1, 4)} for n in blocks]
    with Limited({"head": 5999, "logs": logs, "logs_have_time": True}) as node:
        scanner.run(node, "--requests", 1)
    assert len(scanner.rows()) == sum(log["times"] for log in logs)
    # A range takes a header and a list, and a few are refused as the scan tries wider ones.
    ranges = 6000 // 25
    assert node.calls < 1.1 * 2 * (ranges + ranges // 24), node.calls
