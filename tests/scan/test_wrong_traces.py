"""A block counts as read only if the reply has every transaction's receipt and whole trace."""

import functools

import pytest
from calls import (
    BOTH,
    geth,
    lacking,
    list_router,
    parity,
    stored_calls,
    traced_swaps,
    true_calls,
    true_swaps,
)
from nodes import Provider, Refuse

TRACERS = ("trace_block", "debug_traceBlockByHash")
RECEIPTS = ("eth_getBlockReceipts", "eth_getTransactionReceipt")
# It has three transactions.
BLOCK = 6


def timed_out(items):
    return [*items[:-1], {"txHash": items[-1]["txHash"], "error": "execution timeout"}]


def without_first_transaction(items):
    return [one for one in items if one.get("transactionPosition") != 0]


def of_another_fork(items):
    return [one | {"blockHash": "0x" + "12" * 32} for one in items]


WRONG_REPLIES = [
    (geth, TRACERS, timed_out, "execution timeout"),
    (geth, TRACERS, lambda items: items[1:], "lacks a transaction's trace"),
    (parity, TRACERS, lambda _: [], "lacks a transaction's trace"),
    (parity, TRACERS, without_first_transaction, "lacks a transaction's trace"),
    (parity, TRACERS, lambda items: items[1:], "lacks a call"),
    (parity, TRACERS, lambda items: items[:2] + items[3:], "lacks a call"),
    (parity, TRACERS, of_another_fork, "changed while it was read"),
    (parity, RECEIPTS, lambda _: None, "lacks a transaction's receipt"),
]


def test_a_wrong_reply_is_never_committed(ch, scanner, traded):
    block = traded.call("eth_getBlockByNumber", hex(BLOCK), False)

    def play(form, methods, spoil, method, params, result):
        result = form(method, params, result)
        names = [block["number"], block["hash"], *block["transactions"]]
        return spoil(result) if method in methods and params[0] in names else result

    list_router(scanner)
    for *fault, cause in WRONG_REPLIES:
        with Provider(traded, functools.partial(play, *fault)) as provider:
            failed = scanner.attempt([provider], *BOTH, "--confirmations", 0, "--retry-for", 0)
        assert failed.returncode == 1 and cause in failed.stderr
        assert scanner.checkpoint() < BLOCK
    scanner.to_head(traded)
    assert stored_calls(ch) == true_calls(traded)
    assert traced_swaps(ch) == true_swaps(traded)


def test_what_one_call_leaves_out_another_gives(ch, scanner, traded):
    """Receipts are then asked for by hash, and erigon's reverts in the other form."""

    def play(method, params, result):
        if method == "trace_block":
            return [one | {"result": None} if one.get("error") else one for one in result]
        return result[1:] if method == "eth_getBlockReceipts" else result

    list_router(scanner)
    with Provider(traded, play) as provider:
        scanner.to_head(provider, *BOTH)
    assert stored_calls(ch) == true_calls(traded)
    assert ch.value("SELECT countIf(result_output LIKE '%too little%') FROM traces FINAL") == 2


def test_a_node_that_cannot_trace_stops_the_scan_unless_another_can(ch, scanner, traded):
    list_router(scanner)
    with Provider(traded, lacking(*TRACERS)) as provider:
        failed = scanner.attempt([provider], *BOTH, "--confirmations", 0)
        assert failed.returncode == 1 and "the node cannot trace" in failed.stderr
        assert scanner.attempt([provider, traded], "--confirmations", 0).returncode == 0
    assert traced_swaps(ch) == true_swaps(traded)


@pytest.mark.parametrize(
    "words", ["required historical state unavailable (reexec=128)", "state at block #3 is pruned"]
)
def test_pruned_state_names_the_first_block_that_works(ch, scanner, traded, words):
    old = [traded.call("eth_getBlockByNumber", hex(n), False) for n in range(BLOCK)]
    pruned = {block[key] for block in old for key in ("number", "hash")}

    def play(method, params, result):
        if method in TRACERS and params[0] in pruned:
            raise Refuse(words, -32000)
        return result

    list_router(scanner)
    with Provider(traded, play) as provider:
        failed = scanner.attempt([provider], *BOTH, "--confirmations", 0)
        assert failed.returncode == 1 and words in failed.stderr
        assert f"--from-block {BLOCK}" in failed.stderr
        scanner.to_head(provider, "--from-block", BLOCK)
    assert traced_swaps(ch) == true_swaps(traded)[2:]


def test_a_key_that_comes_back_in_a_result_is_hidden(ch, scanner, history):
    def play(methods, said, method, params, result):
        return said if method in methods and params[-1] is not False else result

    senders = ["eth_getTransactionByHash", "eth_getBlockByNumber"]
    words = f"unknown key {Provider.KEY}"
    for flags, methods, said in [
        (["--extra-columns", "tx_from"], senders, words),
        (BOTH, RECEIPTS, words),
        (BOTH, TRACERS, words),
        (BOTH, TRACERS, [{"error": words}]),
        (BOTH, TRACERS, [{"type": "call", "subtraces": words, "result": words}]),
    ]:
        with Provider(history, functools.partial(play, methods, said)) as provider:
            failed = scanner.attempt([provider], *flags, "--to-block", 12, "--retry-for", 0)
        recorded = ch.value("SELECT argMax(cause, failed_at) FROM scan_failures")
        assert failed.returncode == 1 and "works is" not in recorded
        assert "unknown key …" in recorded or said != words
        assert Provider.KEY not in failed.stdout + failed.stderr + recorded
