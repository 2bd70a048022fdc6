"""What a scan takes from a node's state, on made-up nodes: tokens, upgrades and chains."""

from eth_abi import encode
from eth_hash.auto import keccak
from nodes import FACTORY, TOKENS, Provider, Refuse, word
from scanner import transfer

from tests.support.node import Node

POOL, PROXY, MEMBER, LOGIC = (f"0x{digits * 20}" for digits in ["66", "44", "a1", "52"])
CREATED = "event Created(address indexed token0, address indexed token1, address pool)"
SLOT = "0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc"


def log(block, address, signature, *indexed, data=b""):
    topics = [f"0x{topic.hex()}" for topic in (keccak(signature.encode()), *map(word, indexed))]
    return {"block": block, "address": address, "topics": topics, "data": f"0x{data.hex()}"}


def created(block, token0, token1, pool=POOL):
    return log(block, FACTORY, "Created(address,address,address)", token0, token1, data=word(pool))


def token(symbol, since=0, name=(3, "execution reverted")):
    calls = {"0x95d89b41": f"0x{encode(['string'], [symbol]).hex()}", "0x06fdde03": [*name]}
    return {"from": since, "calls": calls}


def list_factory(scanner):
    scanner.list([])
    abi = f'contract_address,abi_json\n{FACTORY},"{CREATED}"'
    (scanner.folder / "contracts_abi.csv").write_text(abi)
    (scanner.folder / "contracts_factory_registry.csv").write_text(
        "factory_address,creation_event_name,child_address_param,child_abi_source_address\n"
        f"{FACTORY},Created,pool,erc20"
    )


def symbols(ch):
    return dict(ch.rows("SELECT address, symbol FROM tokens"))


def test_tokens_that_events_name_are_asked_for_and_not_scanned(ch, scanner):
    list_factory(scanner)
    logs = [created(5, *TOKENS[:2]), transfer(30, TOKENS[0]), created(60, *TOKENS[1:])]
    contracts = {address: [token(symbol)] for address, symbol in zip(TOKENS, "ABC", strict=True)}
    with Node({"head": 50, "logs": logs, "contracts": contracts}) as node:
        assert '"tokn0"' in scanner.attempt([node], "--tokens-in", "tokn0").stderr
        scanner.run(node, "--from-block", 20)
        assert symbols(ch) == {}
        scanner.run(node, "--tokens-in", "token0,token1")
        assert symbols(ch) == {TOKENS[0]: "A", TOKENS[1]: "B"}
        node.state["head"] = 70
        scanner.run(node)
    assert symbols(ch) == dict(zip(TOKENS, "ABC", strict=True))
    assert ch.rows("SELECT DISTINCT contract_address FROM decoded_logs") == [[FACTORY]]


def test_facts_that_change_with_no_upgrade_or_came_late_replace_the_row(ch, scanner):
    slow = (-32000, "execution aborted (timeout = 5s)")
    contracts = {
        TOKENS[0]: [token("OLD"), token("N'EW", since=60)],
        TOKENS[1]: [token("B", name=slow), token("B", since=60)],
    }
    contracts[TOKENS[1]][1]["calls"]["0x06fdde03"] = f"0x{encode(['string'], ['Late']).hex()}"
    with Node({"head": 50, "logs": [], "contracts": contracts}) as node:
        assert "timeout" in scanner.run(node).stderr
        node.state["head"] = 70
        scanner.run(node)
    assert ch.rows("SELECT symbol, name FROM tokens ORDER BY address") == [
        ["N'EW", None],
        ["B", "Late"],
    ]


def test_a_pruned_nodes_empty_answer_is_no_record_and_refutes_no_upgrade(ch, scanner):
    def pruned(method, params, result):
        is_old = method in ("eth_getCode", "eth_getStorageAt") and params[-1] != "latest"
        return "0x" if is_old else result

    scanner.list([PROXY, TOKENS[0]])
    upgraded = [log(20, PROXY, "Upgraded(address)", LOGIC)]
    upgraded.append(log(21, TOKENS[0], "Upgraded(address)", MEMBER))
    contracts = {PROXY: [{"slots": {SLOT: f"0x{word(LOGIC).hex()}"}}], LOGIC: [{}], TOKENS[0]: [{}]}
    state = {"head": 50, "logs": [transfer(10, PROXY), *upgraded], "contracts": contracts}
    with Node(state) as node, Provider(node, pruned) as provider:
        scanner.run(provider)
    assert ch.rows("SELECT proxy, kind FROM proxy_upgrades") == [[PROXY, "upgraded"]]


def test_senders_come_from_blocks_while_the_node_builds_its_index(ch, scanner):
    def indexing(method, params, result):
        if method == "eth_getTransactionByHash":
            raise Refuse("transaction indexing is in progress", -32000)
        return result

    senders = [{"block": 5, "from": MEMBER, "to": "0x"}]
    state = {"head": 20, "logs": [transfer(5)], "senders": senders}
    with Node(state) as node, Provider(node, indexing) as provider:
        scanner.run(provider, "--extra-columns", "tx_from,tx_to")
    assert ch.rows("SELECT tx_from, tx_to FROM decoded_logs") == [[MEMBER, None]]


def test_a_contract_and_a_child_are_read_only_on_their_chain(ch, scanner):
    list_factory(scanner)
    rows = f"address,abi_source_address,chain_id\n{TOKENS[0]},erc20,1\n{TOKENS[1]},erc20,2\n"
    (scanner.folder / "contracts_registry.csv").write_text(rows)
    logs = [transfer(9, address) for address in (*TOKENS, POOL)]
    with (
        Node({"chain": 1, "head": 20, "logs": [created(5, *TOKENS[:2]), *logs]}) as first,
        Node({"chain": 2, "head": 20, "logs": logs}) as second,
    ):
        assert scanner.attempt([first, second]).returncode == 0
    stored = "SELECT chain_id, concat('0x', lower(hex(address))) FROM logs ORDER BY 1, 2"
    assert ch.rows(stored) == [[1, POOL], [1, TOKENS[0]], [1, FACTORY], [2, TOKENS[1]]]
    assert scanner.status().returncode == 0


def test_a_chain_that_has_no_contract_is_named(ch, scanner):
    rows = f"address,abi_source_address,chain_id\n{TOKENS[0]},erc20,1\n"
    (scanner.folder / "contracts_registry.csv").write_text(rows)
    with Node({"head": 20, "logs": [transfer(9)]}) as node:
        said = scanner.run(node).stderr
    assert "chain 777" in said and "lists no contract on this chain" in said
    assert ch.value("SELECT count() FROM logs") == 0
