"""`docs/sql` holds what the pipeline renders. `EVM_DECODE_WRITE_SQL=1` writes those files anew."""

import os
import re

import pytest

from chain import address
from tests.support.clickhouse import ROOT, evm_decode, statements
from tests.support.node import Node

TABLES = {
    "cryo-indexer": """CREATE TABLE logs (
        block_number Nullable(UInt32), block_hash Nullable(String),
        block_timestamp DateTime64(0, 'UTC'), transaction_index Nullable(UInt32),
        transaction_hash Nullable(String), log_index Nullable(UInt32), address Nullable(String),
        topic0 Nullable(String), topic1 Nullable(String), topic2 Nullable(String),
        topic3 Nullable(String), data Nullable(String),
        insert_version UInt64 MATERIALIZED toUnixTimestamp64Nano(now64(9))
    ) ENGINE = ReplacingMergeTree(insert_version) PARTITION BY toYYYYMM(block_timestamp)
    ORDER BY (block_number, transaction_index, log_index) SETTINGS allow_nullable_key = 1""",
    "merge-tree": """CREATE TABLE logs (
        block_number UInt64, block_hash String, block_timestamp DateTime('UTC'),
        transaction_index UInt32, transaction_hash String, log_index UInt32, address String,
        topic0 String, topic1 String, topic2 String, topic3 String, data String,
        insert_version UInt64
    ) ENGINE = MergeTree ORDER BY (block_number, transaction_index, log_index)""",
}


def scan_once(ch, folder):
    (folder / "contracts_registry.csv").write_text(
        f"address,abi_source_address\n{address(0)},erc20\n"
    )
    with Node({"head": 1, "finalized": 1, "logs": []}) as node:
        evm_decode("scan", "--rpc", node.url, "--url", ch.url, "--dir", folder)


@pytest.mark.parametrize("name", ["scan", *TABLES])
def test_the_file_is_what_the_program_renders(ch, name, tmp_path, real_server):
    if name == "scan":
        scan_once(ch, tmp_path)
        heading = "-- decoded_logs over the table that `scan` keeps."
    else:
        ch.run(TABLES[name])
        lines = TABLES[name].replace("\n    ", "\n").splitlines()
        heading = "\n".join(["-- decoded_logs over this table:", *(f"-- {line}" for line in lines)])
    script = evm_decode("sql", "views", "--logs", "logs", "--url", ch.url)
    [view] = [one.strip() for one in statements(script) if "VIEW `decoded_logs` " in one]
    rendered = f"{heading}\n\n{view.replace(ch.database, 'ethereum')};\n"
    assert not re.search(r"\b(WHERE|AND|OR|NOT) [01]\b", rendered), "dead text"

    file = ROOT / "docs" / "sql" / f"{name}.sql"
    if os.environ.get("EVM_DECODE_WRITE_SQL"):
        file.write_text(rendered)
    assert file.read_text() == rendered
