"""A run with nothing new reads no more when history is ten times as long."""

import json

import pytest
from models import ONE, TOKEN, Models, incremental, logs

from chain import insert, topic, transfer
from scan.nodes import Anvil

pytestmark = pytest.mark.usefixtures("real_server")

TIME = "toDateTime(1700000000 + 60 * number)"


def assert_reads_do_not_grow(ch, proxy, folder, source, grow, **strategies):
    project = Models(ch, folder / "dbt", port=proxy.server_port)
    select = logs(ONE, "abi='erc20'", source=f"source('execution', '{source}')")
    for name, options in strategies.items():
        project.add(**{name: incremental(select, *options)})
    read = []
    for first, end in [(100, 20000), (20000, 200000)]:
        grow(f"numbers({first}, {end - first})", end - 1)
        project.dbt("run")
        assert {ch.value(f"SELECT count() FROM {name}") for name in strategies} == {end - 100}
        proxy.requests.clear()
        project.dbt("run")
        ours = [request for request in proxy.requests if "system." not in request.sql]
        read.append(sum(int(json.loads(request.summary).get("read_rows", 0)) for request in ours))
    # Reads start and end at granules, which lie differently each time.
    assert 0 < read[1] < 1.5 * read[0]


@pytest.mark.parametrize("key", ["block_number", "block_timestamp"])
def test_a_raw_table(warehouse, proxy, tmp_path, key):
    ch = warehouse
    insert(ch, "logs", transfer(101, 0, TOKEN, 1))
    ch.run(f"""CREATE TABLE raw_logs AS logs ENGINE = MergeTree ORDER BY {key}
        SETTINGS allow_nullable_key = 1, index_granularity = 200""")

    def grow(numbers, _):
        ch.run(f"""INSERT INTO raw_logs
            SELECT l.* REPLACE (number AS block_number, {TIME} AS block_timestamp)
            FROM logs AS l, {numbers} AS n""")

    assert_reads_do_not_grow(ch, proxy, tmp_path, "raw_logs", grow, m=["insert_overwrite"])


def test_a_scan(ch, cli, proxy, tmp_path):
    (tmp_path / "contracts_registry.csv").write_text(f"address,abi_source_address\n{TOKEN},erc20\n")
    with Anvil.start(chain=5) as node:
        assert cli("scan", "--url", ch.url, "--rpc", node.url, "--confirmations", 0).returncode == 0
    for table in ("logs", "canonical_blocks"):
        ch.run(f"""RENAME TABLE {table} TO coarse;
            CREATE TABLE {table} AS coarse SETTINGS index_granularity = 200; DROP TABLE coarse""")

    def grow(numbers, last):
        block = "5, number, SHA256(toString(number))"
        ch.run(f"""
            INSERT INTO logs (chain_id, block_number, block_hash, block_timestamp, address, topic0)
            SELECT {block}, {TIME}, unhex('{TOKEN[2:]}'), unhex('{topic("Paused()")}')
            FROM {numbers};
            INSERT INTO canonical_blocks (chain_id, block_number, block_hash)
            SELECT {block} FROM {numbers};
            INSERT INTO checkpoints (chain_id, block_number, insert_version)
            VALUES (5, {last}, 1e15);
            INSERT INTO finalized_blocks VALUES (5, {last})""")

    keyed = ["delete+insert", "unique_key='block_number'"]
    assert_reads_do_not_grow(ch, proxy, tmp_path, "logs", grow, appended=["append"], replaced=keyed)
