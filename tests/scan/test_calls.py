"""Transactions and traces are as complete as logs."""

import subprocess

import pytest
from calls import (
    BOTH,
    deploy,
    geth,
    list_router,
    old_geth,
    parity,
    sent,
    stored_calls,
    swap,
    token_calls,
    traced_swaps,
    trade,
    trees,
    true_calls,
    true_swaps,
)
from nodes import CHILDREN, FACTORY, TOKENS, Provider
from scanner import eventually, shown

from tests.support.router import CONTRACTS, FORWARDER, ROUTER, TOKEN, calldata


@pytest.fixture
def router(scanner, anvil):
    deploy(anvil)
    list_router(scanner)


def assert_complete(ch, anvil):
    assert stored_calls(ch) == true_calls(anvil)
    assert traced_swaps(ch) == true_swaps(anvil)


def test_calls_failures_and_return_values_need_no_further_flag(ch, scanner, traded):
    list_router(scanner)
    with Provider(traded) as provider:
        said = scanner.to_head(provider, *BOTH).stderr
    assert_complete(ch, traded)
    assert "requests" in said and "stored 4 transactions" in said
    whole = [params for name, params in provider.calls if name.endswith("Number") and params[1]]
    assert sorted(int(params[0], 16) for params in whole) == [*range(1, traded.head + 1)]
    assert len(provider.asked("trace_block")) == len(provider.asked("eth_getBlockReceipts")) == 4

    direct = sorted(int(one["value"], 16) for one in sent(traded, ROUTER))
    amounts = "SELECT toUInt64(decoded_input['amount']) AS amount FROM decoded_calls ORDER BY 1"
    assert ch.rows(amounts) == [[amount] for amount in direct[::2]]
    assert scanner.status().returncode == 0


def test_a_transaction_is_kept_for_a_contract_that_logs_in_it_or_is_created(ch, scanner, anvil):
    anvil.call("anvil_setCode", FORWARDER, CONTRACTS[FORWARDER].replace(ROUTER[2:], TOKENS[0][2:]))
    created = "0x5fbdb2315678afecb367f032d93f642f64180aa3"
    anvil.mine(
        {"from": anvil.sender, "data": "0x60015ff3", "gas": "0x20000"},
        anvil.transfer(FORWARDER),
        anvil.transfer(TOKENS[1]),
    )
    scanner.list([TOKENS[0], created])
    scanner.to_head(anvil, "--read", "logs,transactions", "--extra-columns", "tx_to")
    addresses = "lower(hex(to_address)), lower(hex(created_address))"
    assert ch.rows(f"SELECT {addresses} FROM transactions ORDER BY transaction_index") == [
        [None, created[2:]],
        [FORWARDER[2:], None],
    ]
    assert ch.rows("SELECT tx_to FROM decoded_logs") == [[FORWARDER]]


@pytest.mark.parametrize("play", [geth, old_geth, parity], ids=["geth", "old geth", "parity"])
def test_each_form_gives_the_same_calls_and_none_twice(ch, scanner, traded, play):
    list_router(scanner)
    with Provider(traded, play) as provider:
        scanner.to_head(provider, *BOTH)
        assert_complete(ch, traded)
        in_its_form = trees(ch)
        # The token's history is in transactions that are stored already.
        list_router(scanner, TOKEN)
        scanner.to_head(traded)
        assert trees(ch) == in_its_form
        scanner.run(provider, "--repair")
    assert trees(ch) == in_its_form and len(in_its_form) == 2 * (9 + 9 + 10)
    assert token_calls(ch) == len(true_swaps(traded))


def test_what_is_read_is_remembered_and_a_new_dataset_gets_its_history(ch, scanner, anvil, router):
    list_router(scanner, *TOKENS)
    trade(anvil)
    anvil.mine(anvil.transfer(TOKENS[0]))
    scanner.to_head(anvil)
    with Provider(anvil) as provider:
        scanner.to_head(provider, "--traces-into", "kept")
    assert all(asked["toBlock"] == "0x1" for asked in provider.filters())
    assert not ch.value("EXISTS transactions")
    trade(anvil)
    scanner.to_head(anvil)
    assert traced_swaps(ch, "kept") == true_swaps(anvil)
    assert scanner.rows() == shown(anvil.logs())


def test_a_follower_undoes_a_reorg_of_blocks_with_no_log(ch, scanner, anvil, router):
    trade(anvil, 2)
    with scanner.running([anvil], *BOTH, "--follow", "--poll-interval", 0.1):
        eventually(lambda: traced_swaps(ch) == true_swaps(anvil))
        anvil.call("anvil_reorg", 4, [[swap(anvil), 1]])
        anvil.mine(swap(anvil))
        eventually(lambda: traced_swaps(ch) == true_swaps(anvil))
    assert_complete(ch, anvil)


def test_a_kill_at_any_write_loses_and_doubles_nothing(ch, scanner, anvil, router, killed):
    scanner.to_head(anvil, *BOTH)
    command, write = scanner.command([anvil], ["--confirmations", 0]), 1
    while anvil.mine(swap(anvil)) or killed(command, write, stderr=subprocess.DEVNULL):
        shown_so_far = traced_swaps(ch)
        assert shown_so_far == true_swaps(anvil)[: len(shown_so_far)]
        write += 1
    assert write > 5
    assert_complete(ch, anvil)


def test_no_block_is_fetched_from_before_a_contract_or_a_child(ch, scanner, anvil):
    def born(address, block):
        return lambda method, params: (
            method == "eth_getCode" and params[0] == address and int(params[1], 16) < block
        )

    def play(method, params, result):
        is_unborn = params[-1:] != ["latest"] and any(one(method, params) for one in births)
        return "0x" if is_unborn else result

    abi = "event Made(address indexed a, address indexed b, address child)"
    (scanner.folder / "contracts_abi.csv").write_text(
        f'contract_address,abi_json\n{FACTORY},"{abi}"'
    )
    (scanner.folder / "contracts_factory_registry.csv").write_text(
        "factory_address,creation_event_name,child_address_param,child_abi_source_address\n"
        f"{FACTORY},Made,child,erc20"
    )
    scanner.list([])
    anvil.call("anvil_mine", 40)
    topic = bytes.fromhex(
        anvil.call("web3_sha3", "0x" + b"Made(address,address,address)".hex())[2:]
    )
    anvil.mine(anvil.log(FACTORY, topic, bytes(12) + bytes.fromhex(CHILDREN[0][2:])))
    births = [born(FACTORY, 30), born(CHILDREN[0], anvil.head)]
    pay = calldata("transfer(address,uint256)", ROUTER, 5).ljust(96, b"\0")
    anvil.mine({"from": anvil.sender, "to": CHILDREN[0], "data": pay.hex(), "gas": "0x20000"})
    with Provider(anvil, play) as provider:
        scanner.to_head(provider, "--read", "transactions")
    whole = [params for name, params in provider.calls if name.endswith("Number") and params[1]]
    assert min(int(params[0], 16) for params in whole) == 30
    of_child = f"FROM decoded_calls WHERE contract_address = '{CHILDREN[0]}'"
    assert ch.rows(f"SELECT decoded_input['value'] {of_child}") == [["5"]]
    assert scanner.status().returncode == 0


@pytest.mark.parametrize("table", ["transactions", "traces"])
def test_a_users_own_table_is_never_written_to(ch, scanner, traded, table):
    list_router(scanner)
    ch.run(f"CREATE TABLE {table} (block_number UInt64) ENGINE = MergeTree ORDER BY block_number")
    failed = scanner.attempt([traded], *BOTH)
    assert failed.returncode == 1 and f"{table} is not one that scan made" in failed.stderr
    assert ch.rows("SHOW TABLES") == [[table]]
    scanner.to_head(traded)
    assert ch.value(f"SELECT count() FROM {table}") == 0


def test_a_table_that_was_emptied_or_dropped_is_read_again(ch, scanner, traded):
    list_router(scanner)
    scanner.to_head(traded, *BOTH)
    for statement in ["TRUNCATE transactions", "DROP TABLE traces"]:
        ch.run(statement)
        assert f"stored {statement.split()[-1]} are gone" in scanner.status().stderr
        scanner.to_head(traded)
        assert_complete(ch, traded)
