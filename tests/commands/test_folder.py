"""`abi add`, `abi list`, `abi remove` and `decode` on a folder with several chains and files."""

import csv
import json

import pytest

from chain import ALICE, BOB, address, topic, word

A, B, C, D = map(address, range(4))
HANDED = "event Handed(address indexed giver, address taker)"
TURNED = "event Handed(address giver, address indexed taker)"


@pytest.fixture
def add(cli, tmp_path):
    def run(contract, abi, *options, file="abi.txt"):
        (tmp_path / file).write_text(abi)
        done = cli("abi", "add", contract, file, *options)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def rows(tmp_path):
    def read(*columns, file="contracts_abi"):
        with (tmp_path / f"{file}.csv").open() as lines:
            return [tuple(row[name] for name in columns) for row in csv.DictReader(lines)]

    return read


@pytest.fixture
def decode(cli):
    """Decodes a log of A whose topic is Alice and whose data is Bob."""

    def run(*options, **fields):
        topics = [f"0x{topic('Handed(address,address)')}", f"0x{word(ALICE)}"]
        log = {"address": A, "topics": topics, "data": f"0x{word(BOB)}"} | fields
        return cli("decode", *options, input=json.dumps(log))

    return run


def giver(done):
    assert done.returncode == 0, done.stderr
    row = json.loads(done.stdout)
    return row["params"].get("giver"), row["abi"], row["warnings"]


def test_each_chain_has_its_own_abi(add, decode):
    add(A, HANDED, "--chain", 1)
    assert giver(decode()) == (ALICE, "contract", [])
    assert giver(decode(chain_id=10))[1] == "registry"
    add(A, HANDED, "--chain", 5)
    assert giver(decode()) == (ALICE, "contract", [])
    add(A, TURNED, "--chain", 10)
    assert giver(decode(chain_id=1)) == (ALICE, "contract", [])
    assert giver(decode("--chain", 10)) == (BOB, "contract", [])
    refused = decode()
    assert (refused.returncode, refused.stdout) == (1, "")
    assert A in refused.stderr and "--chain" in refused.stderr


def test_a_chains_own_abi_comes_before_that_for_all(add, decode):
    add(A, HANDED)
    add(A, TURNED, "--chain", 10)
    assert giver(decode(chain_id=10)) == (BOB, "contract", [])
    assert giver(decode(chain_id=7)) == (ALICE, "contract", [])


def test_an_abi_may_be_borrowed_from_another_chain(add, decode, tmp_path):
    add(B, TURNED, "--chain", 1)
    (tmp_path / "contracts_registry.csv").write_text(
        f"address,abi_source_address,Chain ID\n{A},{B},10\n"
    )
    assert giver(decode(chain_id=10)) == (BOB, "contract", [])


def test_force_replaces_the_abi_and_keeps_the_name_and_the_chain(add, rows, decode):
    add(A, HANDED, "--chain", 1, "--name", "Desk")
    assert "kept as it is" in add(A, TURNED).stdout
    add(A, TURNED, "--force", file="Other.txt")
    assert rows("contract_name", "chain_id") == [("Desk", "1")]
    assert giver(decode(chain_id=1))[0] == BOB
    add(A, TURNED, "--force", "--name", "Till")
    assert rows("contract_name") == [("Till",)]


def test_a_files_name_does_not_join_unrelated_contracts(add, rows):
    add(A, HANDED)
    add(B, HANDED)
    assert "--name" in add(C, "event Paid(uint256 amount)").stderr
    add(D, "event Sent(uint256 amount)", "--name", "abi")
    assert rows("contract_name") == [("abi",), ("abi",), (f"abi_{C[2:6]}",), ("abi",)]


@pytest.mark.parametrize("times", [1, 2])
def test_an_abi_that_was_copied_with_its_backslashes(add, decode, times):
    inputs = [{"name": "giver", "type": "address", "indexed": True}, {"type": "address"}]
    text = json.dumps([{"type": "event", "name": "Handed", "inputs": inputs}], indent=1)
    for _ in range(times):
        text = json.dumps(text)[1:-1]
    add(A, text + "\r\n", file="abi.json")
    assert giver(decode()) == (ALICE, "contract", [])


def test_no_entry_under_a_key_is_dropped_without_a_word(add, rows):
    entries = {
        "claim": "function claim(uint256 id)",
        "onSettled": "event Settled(uint256 amount)",
        "read": "function owed(address who) view",
        "bare": "ping(uint256)",
        "broken": "event Broken(uint257 amount)",
        "note": "function calls (all of them) are free",
    }
    assert "Broken" in add(A, json.dumps(entries), file="abi.json").stderr
    names = {entry["name"] for entry in json.loads(rows("abi_json")[0][0])}
    assert names == {"claim", "Settled", "owed", "ping"}


@pytest.mark.parametrize("mark", ["\u200b", "\ufeff", "\u2060", "\u200e"])
def test_invisible_characters_in_addresses(add, decode, tmp_path, mark):
    add(f"{mark}{B}", TURNED)
    row = f"{A[:9]}{mark}{A[9:]},{B}{mark}\n{C},{mark}erc20"
    (tmp_path / "contracts_registry.csv").write_text(f"address,abi_source_address\n{row}\n")
    assert giver(decode()) == (BOB, "contract", [])


@pytest.mark.parametrize(("cell", "code"), [("n/a", 1), ("N/A", 1), ("NA", 0), ("", 0)])
def test_a_first_block_that_nobody_knows_is_refused(cli, tmp_path, cell, code):
    (tmp_path / "abi_versions.csv").write_text(
        f"address,abi_source_address,from_block,to_block\n{A},erc20,{cell},n/a\n"
    )
    done = cli("abi", "list")
    assert (done.returncode, "line 2: from_block" in done.stderr) == (code, bool(code))


@pytest.fixture
def protocol(add, tmp_path):
    """A is a proxy on two chains, B a factory, and C lends its ABI to D and to B's children."""
    add(A, HANDED, "--chain", 1, "--name", "Desk")
    add(A, TURNED, "--chain", 10, "--name", "Till", "--implementation", address(9))
    add(B, "event Made(address child)", "--name", "Maker")
    add(C, HANDED, "--name", "Pool", "--regen")
    files = {
        "contracts_registry": f"address;contract_type;abi_source_address;note\n{D};Old;{C};mine",
        "contracts_factory_registry": "factory_address,creation_event_name,child_address_param,"
        f"child_contract_type,child_abi_source_address\n{B.upper()},Made,child,Pool,{C}",
        "abi_versions": f"address,abi_source_address,chain_id,from_block\n{A},{address(9)},10,7",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text + "\n")
    return lambda: {path.name: path.read_text() for path in tmp_path.glob("*.csv")}


def test_list(cli, protocol):
    lines = [" ".join(line.split()) for line in cli("abi", "list").stdout.splitlines()]
    assert lines == [
        "address chain name type children abi",
        f"{A} 1 Desk - - own",
        f"{A} 10 Till - - implementation {address(9)}, {address(9)} from block 7",
        f"{B} any Maker - Pool by Made own",
        f"{C} any Pool - - own",
        f"{D} any - Old - {C}",
    ]


def test_remove_takes_a_contract_out_of_every_file(cli, protocol, rows):
    assert cli("abi", "remove", A, "--chain", 10).returncode == 0
    assert rows("contract_name") == [("Desk",), ("Maker",), ("Pool",)]
    assert rows("address", file="abi_versions") == []
    done = cli("abi", "remove", A, B)
    assert "Removed 2 rows from ./contracts_abi.csv" in done.stdout
    left = "".join(protocol().values()).lower()
    assert A not in left and B not in left and "mine" in left
    assert cli("abi", "remove", C, D).returncode == 0
    assert len(cli("abi", "list").stdout.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([C], f"line 2 borrows the ABI of {C}"),
        ([C, B], "contracts_registry.csv, line 2"),
        ([A, address(8)], f"no row is about {address(8)}"),
        ([B, "--chain", 1], "no row with the chain_id 1"),
    ],
)
def test_a_removal_that_is_refused_changes_nothing(cli, protocol, arguments, cause):
    before = protocol()
    done = cli("abi", "remove", *arguments)
    assert (done.returncode, protocol()) == (1, before)
    assert cause in done.stderr
