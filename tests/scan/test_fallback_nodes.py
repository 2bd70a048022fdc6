"""Further nodes of a chain are its fallbacks."""

from random import Random

from nodes import Anvil, Provider, Raw, Refuse
from scanner import eventually, shown


def up_to(node, last):
    """A play of a node that has no later block."""

    def play(method, params, result):
        if method == "eth_getLogs":
            return [log for log in result if int(log["blockNumber"], 16) <= last()]
        if method != "eth_getBlockByNumber" or not result or int(result["number"], 16) <= last():
            return result
        return None if params[0].startswith("0x") else node.call(method, hex(last()), False)

    return play


def test_between_them_a_spent_a_pruned_and_a_lagging_node_give_all(scanner, history):
    def spent(method, params, result):
        if method == "eth_getLogs":
            raise Refuse("Monthly capacity limit exceeded.", 429, 429)
        return result

    def pruned(method, params, result):
        is_logs = method == "eth_getLogs"
        return [log for log in result if int(log["blockNumber"], 16) > 30] if is_logs else result

    with (
        Provider(history, spent) as first,
        Provider(history, pruned) as second,
        Provider(history, up_to(history, lambda: 50)) as third,
    ):
        done = scanner.attempt([first, second, third], "--confirmations", 0)
    assert done.returncode == 0 and "quota is spent" in done.stderr, done.stderr
    assert scanner.rows() == shown(history.logs())
    assert scanner.status().returncode == 0
    # A node that is down is known by the chain that it told before.
    assert scanner.attempt([first, history], "--confirmations", 0).returncode == 0


def test_a_follower_leaves_a_node_that_is_stuck_or_down(scanner, anvil):
    random, is_down = Random(1), False
    anvil.grow(random, 10)
    stuck_at = anvil.head

    def fragile(method, params, result):
        if is_down:
            raise Raw(502)
        return result

    with (
        Provider(anvil, up_to(anvil, lambda: stuck_at)) as first,
        Provider(anvil, fragile) as second,
        scanner.following(first, second),
    ):
        eventually(lambda: scanner.rows() == shown(anvil.logs()))
        assert second.filters() == []
        anvil.grow(random, 6)
        eventually(lambda: scanner.rows() == shown(anvil.logs()))
        is_down, stuck_at = True, 1000
        anvil.reorg(random, 4)
        anvil.grow(random, 3)
        eventually(lambda: scanner.rows() == shown(anvil.logs()))


def test_a_stand_in_with_another_history_replaces_nothing(scanner, history):
    scanner.to_head(history)
    with Anvil.start() as impostor:
        impostor.grow(Random(2), 5)
        impostor.call("anvil_mine", 100)
        done = scanner.attempt([history, impostor], "--confirmations", 0)
    assert done.returncode == 0 and "another hash" in done.stderr
    assert scanner.rows() == shown(history.logs())
