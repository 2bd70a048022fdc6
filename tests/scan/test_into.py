"""The rows of `sync --into` are those of `decoded_logs`, whatever happens in between."""

from random import Random

import pytest
from eth_hash.auto import keccak
from nodes import FACTORY, TOKENS, TRANSFER, word

from tests.support.clickhouse import BINARY, literal

ENGINES = ["MergeTree", "ReplacingMergeTree(insert_version)"]
CREATED = keccak(b"Created(address,address,address)")


def same(ch):
    [stored, live] = (
        sorted(ch.text(f"SELECT * FROM {name}").splitlines()) for name in ("kept", "decoded_logs")
    )
    assert stored == live
    return "\n".join(live)


def settle(ch):
    """Stands for the five minutes after which an insert is taken to have finished."""
    ch.run("""CREATE TABLE older AS _evm_stale_kept;
        INSERT INTO older SELECT block, raw_rows, settled_at - INTERVAL 1 HOUR FROM _evm_stale_kept;
        EXCHANGE TABLES older AND _evm_stale_kept; DROP TABLE older""")


def create(ch, engine):
    ch.run(f"""CREATE TABLE raw (block_number UInt32, transaction_index UInt32, log_index UInt32,
        transaction_hash String, address String, topic0 String, topic1 String, topic2 String,
        topic3 Nullable(String), data String, insert_version UInt64)
        ENGINE = {engine} ORDER BY (block_number, transaction_index, log_index)""")


def insert(ch, *logs):
    def values(block, index, version, address, value, topic=TRANSFER):
        words = [f"0x{part.hex()}" for part in (topic, word(1), word(2), word(value))]
        row = [block, 0, index, words[1], address, *words[:3], None, words[3], version]
        return f"({', '.join(map(literal, row))})"

    ch.run(f"INSERT INTO raw VALUES {', '.join(values(*log) for log in logs)}")


def write_folder(folder, name, tokens):
    abi = f"event Transfer(address indexed from, address indexed to, uint256 {name})"
    rows = [f'{token},"{abi}"' for token in tokens]
    rows += [f'{FACTORY},"event Created(address indexed a, address indexed b, address child)"']
    (folder / "contracts_abi.csv").write_text("\n".join(["contract_address,abi_json", *rows]))


@pytest.mark.parametrize("kind", ENGINES)
def test_inserts_reorgs_and_corrections(ch, cli, url, tmp_path, kind):
    random = Random(1)

    def sync():
        done = cli("sync", "--url", url, "--logs", "raw", "--into", "kept")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(version, blocks):
        places = {(random.choice(blocks), random.randrange(3)) for _ in range(20)}
        insert(ch, *((*at, version, random.choice(TOKENS), random.randrange(99)) for at in places))

    create(ch, kind)
    write(1, range(10))
    write_folder(tmp_path, "wrong", TOKENS[:1])
    assert "Stored" in sync()
    assert "wrong" in same(ch) and ch.value("SELECT count() FROM _evm_stale_kept") == 0
    assert sync() == "Nothing to change.\n"
    write(2, range(5, 15))
    ch.run("INSERT INTO raw SELECT * FROM raw WHERE block_number < 3")
    same(ch)
    settle(ch)
    write_folder(tmp_path, "right", TOKENS[:2])
    sync()
    assert "wrong" not in same(ch) and TOKENS[1] in same(ch)
    stored = ch.value("SELECT sum(length(logs)) FROM kept_stored FINAL")
    assert stored == ch.value("SELECT count() FROM decoded_logs")


def test_rows_that_come_and_go_without_an_insert(ch, cli, url, tmp_path):
    create(ch, "MergeTree PARTITION BY intDiv(block_number, 10)")
    insert(ch, *((block, index, 1, TOKENS[0], 5) for block in (1, 2, 11) for index in (0, 1)))
    write_folder(tmp_path, "value", TOKENS[:1])
    for change, rows in [
        ("SELECT 1", 6),
        ("DELETE FROM raw WHERE block_number = 1 AND log_index = 0", 5),
        ("ALTER TABLE raw DETACH PARTITION 1", 3),
        ("ALTER TABLE raw ATTACH PARTITION 1", 5),
        ("TRUNCATE raw", 0),
    ]:
        ch.run(change)
        assert cli("sync", "--url", url, "--logs", "raw", "--into", "kept").returncode == 0
        assert len(same(ch).splitlines()) == rows
        assert ch.value("SELECT count() FROM _evm_stale_kept") == 0


def test_a_kill_and_a_late_creation(ch, cli, url, tmp_path, killed):
    command = ["sync", "--url", url, "--logs", "raw", "--into", "kept"]
    create(ch, ENGINES[1])
    insert(ch, (1, 0, 1, TOKENS[0], 5), (9, 0, 1, TOKENS[1], 6))
    write_folder(tmp_path, "first", TOKENS[:1])
    (tmp_path / "contracts_factory_registry.csv").write_text(
        "factory_address,creation_event_name,child_address_param,child_abi_source_address\n"
        f"{FACTORY},Created,child,erc20"
    )
    assert cli(*command[:-2]).returncode == 0
    for write in (2, 3):
        assert killed([BINARY, *command], write, cwd=tmp_path)
    assert cli(*command).returncode == 0
    assert TOKENS[1] not in same(ch)
    insert(ch, (2, 0, 1, FACTORY, TOKENS[1], CREATED))
    assert cli(*command).returncode == 0
    assert same(ch).count(TOKENS[1]) == 2
    assert "is no stored table" in cli(*command[:-1], "raw").stderr


def test_the_tables_of_a_scan(ch, cli, scanner, anvil):
    random = Random(2)
    anvil.grow(random, 30)
    scanner.to_head(anvil)
    assert cli("sync", "--url", scanner.url, "--into", "kept").returncode == 0
    before = same(ch)
    ch.run("INSERT INTO checkpoints SELECT chain_id, 12, 1, 13, now() FROM checkpoints LIMIT 1")
    assert 0 < len(same(ch)) < len(before)
    anvil.reorg(random, 25)
    scanner.to_head(anvil)
    assert same(ch) != before
