"""A chain on which a router is called, and what a scan must then have stored."""

from nodes import Refuse

from tests.support import router
from tests.support.router import FORWARDER, IDENTITY, ROUTER, SINK, TOKEN

BOTH = ("--read", "transactions,traces")


def deploy(anvil):
    for address, code in router.CONTRACTS.items():
        anvil.call("anvil_setCode", address, code)
    anvil.mine()


def list_router(scanner, *tokens):
    abi = f'contract_address,abi_json,contract_name\n{ROUTER},"{router.SWAP}",Router\n'
    (scanner.folder / "contracts_abi.csv").write_text(abi)
    scanner.list(tokens)


def swap(anvil, fails=False, to=ROUTER):
    """No two have the same amount."""
    anvil.amount += 2
    return router.swap(anvil.sender, 100 + anvil.amount, fails, to)


def trade(anvil, rounds=1):
    """A round has three calls of the router, of which one fails and one is a contract's."""
    unrelated = {"from": anvil.sender, "to": SINK, "value": "0x1"}
    for _ in range(rounds):
        anvil.mine(swap(anvil), unrelated, swap(anvil, fails=True))
        anvil.mine()
        anvil.mine(swap(anvil, to=FORWARDER))


def sent(anvil, *recipients):
    numbers = range(anvil.head + 1)
    blocks = (anvil.call("eth_getBlockByNumber", hex(number), True) for number in numbers)
    return [one for block in blocks for one in block["transactions"] if one["to"] in recipients]


def true_calls(anvil):
    """As `stored_calls` gives them."""
    rows = []
    for one in sent(anvil, ROUTER):
        receipt = anvil.call("eth_getTransactionReceipt", one["hash"])
        status, gas = int(receipt["status"], 16), int(receipt["gasUsed"], 16)
        fee = gas * int(receipt["effectiveGasPrice"], 16)
        rows.append([one["hash"], one["blockHash"], int(one["value"], 16), status == 1, gas, fee])
    return sorted(rows)


def as_text(column):
    return f"concat('0x', lower(hex({column})))"


def current(table):
    canonical = "SELECT block_hash FROM canonical_blocks FINAL"
    return f"{table} FINAL WHERE block_hash IN ({canonical})"


def stored_calls(ch):
    hashes = f"{as_text('transaction_hash')}, {as_text('block_hash')}"
    query = f"SELECT {hashes}, value, success, gas_used, fee FROM {current('transactions')}"
    return sorted(ch.rows(query))


def true_swaps(anvil):
    """The amounts of the swaps that did not fail, as `traced_swaps` gives them."""
    swaps = sent(anvil, ROUTER, FORWARDER)
    amounts = [int(one["value"], 16) for one in swaps if one["input"].endswith("0")]
    return sorted([str(amount), str(2 * amount)] for amount in amounts)


def traced_swaps(ch, table="decoded_traces"):
    if not ch.value(f"EXISTS {table}"):
        return []
    values = "decoded_input['amount'], decoded_output['received']"
    return sorted(ch.rows(f"SELECT {values} FROM {table} WHERE function_name = 'swap'"))


def trees(ch):
    """All that the forms of traces have in common."""
    return ch.rows(f"""
        SELECT block_number, transaction_index, trace_address, action_type, action_call_type,
            hex(action_from), hex(action_to), action_value, hex(action_input), hex(result_output),
            hex(result_address), error
        FROM {current("traces")} AND ifNull(hex(action_to), '') != '{IDENTITY:040X}'
        ORDER BY 1, 2, 3""")


def token_calls(ch):
    return ch.value(f"SELECT count() FROM decoded_traces WHERE contract_address = '{TOKEN}'")


def lacking(*methods):
    """A play of a node that has none of these methods."""

    def play(method, params, result):
        if method in methods:
            raise Refuse(f"the method {method} does not exist/is not available", -32601)
        return result

    return play


geth = lacking("trace_block")


def old_geth(method, params, result):
    """It has no receipts by block, and names no transaction beside its trace."""
    result = lacking("trace_block", "eth_getBlockReceipts")(method, params, result)
    if method == "debug_traceBlockByHash":
        return [{"result": item["result"]} for item in result]
    return result


def parity(method, params, result):
    """It leaves out calls to precompiles, and lists a reward."""
    result = lacking("debug_traceBlockByHash")(method, params, result)
    if method != "trace_block":
        return result
    for gone in [one for one in result if one["action"].get("to") == f"0x{IDENTITY:040x}"]:
        result.remove(gone)
        *caller, place = gone["traceAddress"]
        for one in result:
            path, depth = one["traceAddress"], len(caller)
            if one["transactionHash"] != gone["transactionHash"] or path[:depth] != caller:
                continue
            if path == caller:
                one["subtraces"] -= 1
            elif path[depth] > place:
                path[depth] -= 1
    reward = {"author": ROUTER, "rewardType": "block", "value": "0x1"}
    return [*result, {"type": "reward", "action": reward, "result": None, "traceAddress": []}]
