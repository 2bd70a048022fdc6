"""Small queries read as many rows when history is ten times as long."""

import pytest

from chain import address, column, insert, log, topic, transfer, word
from tests.support.clickhouse import ROOT

TOKEN, FACTORY, CHILD, LATER_CHILD = map(address, range(4))
TRANSFER = topic("Transfer(address,address,uint256)")


@pytest.fixture
def sync(cli, url, tmp_path):
    (tmp_path / "contracts_registry.csv").write_text(f"address,abi_source_address\n{TOKEN},erc20")

    def run(*flags):
        done = cli("sync", "--url", url, *flags)
        assert done.returncode == 0, done.stderr

    return run


def made(block, child, **columns):
    return log(block, 0, FACTORY, [topic("Made(address)")], word(child), **columns)


def test_with_a_factory(warehouse, sync, tmp_path):
    ch = warehouse
    (tmp_path / "contracts_abi.csv").write_text(
        f"contract_address,abi_json\n{FACTORY},event Made(address child)"
    )
    (tmp_path / "contracts_factory_registry.csv").write_text(
        "factory_address,creation_event_name,child_address_param,child_abi_source_address\n"
        f"{FACTORY},Made,child,erc20"
    )
    insert(
        ch, "logs", made(101, CHILD), transfer(102, 0, CHILD, 5), transfer(102, 1, LATER_CHILD, 6)
    )
    query = "SELECT decoded_params['value'] FROM decoded_logs WHERE block_number = 102 ORDER BY 1"
    read = []
    for first, count in [(1000, 30_000), (31_000, 270_000)]:
        ch.run(f"""INSERT INTO logs (block_number, block_timestamp, log_index, address)
            SELECT number, '2025-06-01', 0, '{TOKEN[2:]}' FROM numbers({first}, {count})""")
        sync("--logs", "logs")
        assert column(ch, query) == ["5"]
        read += [ch.read_rows(query)] if ch.value("SELECT version() >= '26.11'") else [0]
    assert read[1] <= read[0] + 10 < 1000

    # With no sync between: a late creation, a reorg that takes one back, and a deletion.
    insert(ch, "logs", made(100, LATER_CHILD))
    assert column(ch, query) == ["5", "6"]
    insert(ch, "logs", transfer(101, 3, TOKEN, 1, block_hash=word(9), version=2))
    assert column(ch, query) == ["6"]
    sync()
    ch.run("ALTER TABLE logs DELETE WHERE block_number = 100 SETTINGS mutations_sync = 2")
    assert column(ch, query) == []


@pytest.fixture
def scanned(ch):
    ch.run((ROOT / "tests" / "scan" / "tables_0_2.sql").read_text())
    ch.run("INSERT INTO checkpoints (chain_id, block_number) VALUES (1, 1000000)")

    def grow(first, count, fork=0):
        blocks = f"1, number, SHA256(toString((number, {fork}))), {fork + 1}"
        ch.run(f"""INSERT INTO logs (chain_id, block_number, block_hash, insert_version,
                block_timestamp, address, topic0, topic1, topic2, data)
            SELECT {blocks}, 1700000000 + 12 * number, unhex('{TOKEN[2:]}'), unhex('{TRANSFER}'),
                unhex('{word(1)}'), unhex('{word(2)}'), unhex('{word(fork)}')
            FROM numbers({first}, {count});
            INSERT INTO canonical_blocks SELECT {blocks} FROM numbers({first}, {count})""")

    return grow


def test_a_time_on_the_tables_of_a_scan(ch, real_server, scanned, sync):
    query = "SELECT * FROM decoded_logs WHERE block_timestamp BETWEEN 1700001200 AND 1700001300"
    read = []
    for first, count in [(0, 30_000), (30_000, 270_000)]:
        scanned(first, count)
        ch.run("OPTIMIZE TABLE logs FINAL; OPTIMIZE TABLE canonical_blocks FINAL")
        sync()
        assert len(ch.rows(query)) == 9
        read.append(ch.read_rows(query))
    assert read[1] <= read[0] + 10


def test_the_logs_of_a_scan_are_never_read_without_their_blocks(ch, cli, url, scanned, sync):
    scanned(5, 2, fork=7)
    scanned(5, 1, fork=8)
    ch.run("""INSERT INTO canonical_blocks (chain_id, block_number, insert_version)
            VALUES (1, 6, 99);
        CREATE VIEW inner_view AS SELECT * FROM logs;
        CREATE VIEW renamed AS SELECT * EXCEPT (fingerprint, insert_version) FROM inner_view;
        CREATE VIEW hashless AS SELECT * EXCEPT block_hash FROM logs""")
    sync("--logs", "renamed")
    assert ch.rows("SELECT block_number, decoded_params['value'] FROM decoded_logs") == [[5, "8"]]
    assert "canonical_blocks" in cli("sql", "views", "--url", url, "--logs", "hashless").stderr
    ch.run("RENAME TABLE checkpoints TO elsewhere")
    assert "holds the logs of a scan" in cli("sql", "views", "--url", url, "--logs", "logs").stderr
