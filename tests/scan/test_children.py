"""A factory's children have all their logs, and true ones cost no history."""

from random import Random

import pytest
from eth_abi import encode
from eth_hash.auto import keccak
from nodes import CHILDREN, EMITTER, FACTORY, Provider, Refuse
from scanner import eventually, shown

EVENT = "Opened(address indexed a, address indexed b, (uint256 id, address share)[] markets)"
HEADER = "factory_address,creation_event_name,child_address_param,child_abi_source_address"
NEWBORN = "0x" + "4" * 40


@pytest.fixture
def opened(scanner, anvil):
    """Puts a factory in the folder, and makes its transaction for some children."""
    (scanner.folder / "contracts_registry.csv").unlink()
    abis = f'contract_address,abi_json\n{FACTORY},"event {EVENT}"'
    (scanner.folder / "contracts_abi.csv").write_text(abis)
    name_children_by(scanner, "markets.share")
    topic = keccak(b"Opened(address,address,(uint256,address)[])")
    return lambda *children: anvil.log(
        FACTORY, topic, encode(["(uint256,address)[]"], [[*enumerate(children)]])
    )


def name_children_by(scanner, path):
    rows = f"{HEADER}\n{FACTORY},Opened,{path},erc20"
    (scanner.folder / "contracts_factory_registry.csv").write_text(rows)


def width(asked):
    return int(asked["toBlock"], 16) - int(asked["fromBlock"], 16)


def of_children(scanner):
    return [row for row in scanner.rows() if row[5] != FACTORY]


def test_only_a_child_that_was_there_before_is_read_from_the_start(scanner, anvil, opened):
    anvil.mine(anvil.transfer(CHILDREN[0]))
    anvil.call("anvil_mine", 40)
    anvil.call("anvil_setCode", NEWBORN, EMITTER)
    anvil.mine(anvil.transfer(NEWBORN), opened(CHILDREN[0], NEWBORN))
    born = anvil.head

    def deployed_with_its_event(method, params, result):
        if method == "eth_getLogs" and width(params[0]) > 10:
            raise Refuse("block range is too wide")
        is_unborn = method == "eth_getCode" and params == [NEWBORN, hex(born - 1)]
        return "0x" if is_unborn else result

    name_children_by(scanner, "market")
    assert "it has a, b, markets" in scanner.attempt([anvil]).stderr
    name_children_by(scanner, "markets.share")
    with Provider(anvil, deployed_with_its_event) as provider:
        scanner.to_head(provider)
    named = [asked for asked in provider.filters() if NEWBORN in asked["address"]]
    assert {asked["toBlock"] for asked in named} == {hex(born)}
    assert of_children(scanner) == shown(anvil.logs([CHILDREN[0], NEWBORN]))
    with scanner.following(anvil):
        anvil.grow(Random(3), 5, CHILDREN)
        anvil.mine(opened(*CHILDREN[1:]), anvil.transfer(CHILDREN[2]))
        eventually(lambda: of_children(scanner) == shown(anvil.logs([*CHILDREN, NEWBORN])))
    status = scanner.status()
    assert status.returncode == 0 and "contracts:     5" in status.stdout


def test_a_child_that_is_older_than_the_first_block_is_found(scanner, anvil, opened):
    def no_archive(method, params, result):
        if method == "eth_getCode":
            raise Refuse("missing trie node", -32000)
        return result

    anvil.mine(opened(CHILDREN[0]))
    anvil.grow(Random(3), 20, CHILDREN)
    anvil.mine(opened(CHILDREN[1]))
    with Provider(anvil, no_archive) as provider:
        scanner.to_head(provider, "--from-block", 9)
    assert of_children(scanner) == shown(anvil.logs(CHILDREN[:2], first=9))
    assert scanner.status().returncode == 0
