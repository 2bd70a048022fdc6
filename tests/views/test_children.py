"""Factories' children: stored by `sync`, and found by a query where blocks have changed since."""

import pytest

from chain import address, column, insert, log, topic, transfer, word
from tests.support.clickhouse import evm_decode

FACTORY, FIRST, SECOND, STRANGER = map(address, range(4))
CHILDREN = "SELECT address FROM factory_children ORDER BY address"
STORED = "SELECT DISTINCT address FROM _evm_stored_children ORDER BY address"
COLUMNS = """chain_id UInt64 DEFAULT 1, block_number UInt64, block_hash String,
    block_timestamp DateTime, transaction_index UInt32, transaction_hash String, log_index UInt32,
    address String, topic0 String, topic1 String, topic2 String, topic3 String, data String,
    version UInt64, insert_version UInt64 DEFAULT version"""


def creation(block, child, **columns):
    return log(block, 0, FACTORY, [topic("Made(address)")], word(child), **columns)


@pytest.fixture
def sync(ch, tmp_path):
    """Takes the source's name. The table `logs` has no merges until a test starts them."""
    ch.run(f"""CREATE TABLE logs ({COLUMNS}) ENGINE = MergeTree ORDER BY (block_number, log_index);
        SYSTEM STOP MERGES logs; CREATE VIEW viewed AS SELECT * FROM logs""")
    (tmp_path / "abi").write_text("event Made(address child)")
    evm_decode("abi", "add", FACTORY, tmp_path / "abi", "--csv", tmp_path / "contracts_abi.csv")
    (tmp_path / "contracts_factory_registry.csv").write_text(
        "factory_address,creation_event_name,child_address_param,child_abi_source_address\n"
        f"{FACTORY},Made,child,erc20\n"
    )
    return lambda source="logs": evm_decode(
        "sync", "--logs", source, "--url", ch.url, "--dir", tmp_path
    )


@pytest.mark.parametrize("source", ["logs", "viewed"])
def test_a_query_sees_each_change_and_a_sync_stores_it(ch, sync, source, tmp_path):
    def expect(*children):
        assert column(ch, CHILDREN) == list(children)
        sync(source)
        assert column(ch, CHILDREN) == column(ch, STORED) == list(children)

    insert(ch, "logs", creation(101, FIRST))
    sync(source)
    insert(ch, "logs", creation(102, SECOND))
    expect(FIRST, SECOND)
    # The new fork of the block has no log of the factory.
    insert(ch, "logs", transfer(101, 0, STRANGER, 1, block_hash=word(9), version=2))
    expect(SECOND)
    ch.run(f"ALTER TABLE logs DROP PART '{ch.value('SELECT max(_part) FROM logs')}'")
    expect(FIRST, SECOND)
    ch.run(f"""SYSTEM START MERGES logs; ALTER TABLE logs UPDATE data = '{word(STRANGER)}'
        WHERE block_number = 102 SETTINGS mutations_sync = 1; OPTIMIZE TABLE logs FINAL""")
    expect(FIRST, STRANGER)
    (tmp_path / "contracts_factory_registry.csv").unlink()
    sync(source)
    assert column(ch, CHILDREN) == column(ch, STORED) == []


def test_a_part_that_hid_a_later_creation_is_dropped(ch, sync):
    insert(ch, "logs", transfer(101, 0, STRANGER, 1, block_hash=word(9), version=2))
    hiding = ch.value("SELECT _part FROM logs")
    sync()
    insert(ch, "logs", creation(101, FIRST))
    sync()
    assert column(ch, CHILDREN) == []
    ch.run(f"ALTER TABLE logs DROP PART '{hiding}'")
    assert column(ch, CHILDREN) == [FIRST]


def test_a_query_reads_no_searched_part_and_a_merged_one_once(ch, sync, real_server):
    rows = 200_000
    insert(ch, "logs", creation(0, FIRST))
    ch.run(f"""INSERT INTO logs SELECT l.* REPLACE (1 + intDiv(number, 100) AS block_number,
            number % 100 AS log_index, if(number % 1000 = 0, address, '{STRANGER}') AS address)
        FROM logs AS l, numbers({rows}) AS n""")
    sync()
    one_block = "SELECT * FROM decoded_logs WHERE block_number = 1000"
    assert ch.read_rows(one_block) < 0.3 * rows
    elsewhere = ch.with_settings(database="default")
    assert elsewhere.read_rows(one_block.replace("FROM ", f"FROM {ch.database}.")) < 0.3 * rows
    ch.run("SYSTEM START MERGES logs; OPTIMIZE TABLE logs FINAL")
    assert rows < ch.read_rows(one_block) < 1.3 * rows
    insert(ch, "logs", creation(102, SECOND) | {"block_number": 5000})
    assert ch.read_rows(one_block) < 1.5 * rows
    assert column(ch, CHILDREN) == [FIRST, SECOND]


def test_a_child_belongs_to_the_chain_of_its_creation(ch, sync):
    insert(ch, "logs", creation(101, FIRST, chain_id=5), creation(101, SECOND))
    insert(ch, "logs", *(transfer(102, 0, FIRST, chain, chain_id=chain) for chain in (1, 5)))
    sync()
    children = "SELECT address, chain_id FROM factory_children ORDER BY address"
    assert ch.rows(children) == [[FIRST, 5], [SECOND, 1]]
    transfers = "SELECT chain_id FROM decoded_logs WHERE event_name = 'Transfer'"
    assert column(ch, transfers) == [5]
    assert ch.rows("SELECT contract_address, chain_id FROM unregistered_contracts") == [[FIRST, 1]]
    counted = (
        f"SELECT chain_id FROM decode_coverage WHERE contract_address = '{FACTORY}' ORDER BY 1"
    )
    assert column(ch, counted) == [1, 5]
