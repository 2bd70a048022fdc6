"""The registry and the views on real seeds and mainnet data."""

import pytest

from chain import REORGS, create, create_reorg_tables
from tests.support.clickhouse import evm_decode, literal
from tests.support.tables import insert_file, load_seeds

WHOLE_ABIS = """(
    SELECT unhex(substring(contract_address, 3)) AS contract,
        arraySort(groupArray((implementation_address = '', abi_json))) AS ranked,
        arrayFlatten(arrayMap(x -> JSONExtractArrayRaw(x.2), ranked)) AS entries,
        concat('[', arrayStringConcat(entries, ','), ']') AS whole_abi
    FROM contracts_abi GROUP BY contract HAVING match(whole_abi, '"(event|function)"')
)"""


def parquet(corpus, name):
    return f"file({literal(corpus / f'{name}.parquet')})"


def test_seeds_load_twice(warehouse, corpus):
    tables = {
        "contracts_abi": 179,
        "event_signatures": 1345,
        "function_signatures": 3795,
        "contracts_factory_registry": 7,
    }
    files = {name: name for name in tables} | {
        "contracts_registry": "contracts_circles_registry_static"
    }
    for table, count in (tables | {"contracts_registry": 31}).items():
        for _ in range(2):
            insert_file(warehouse, table, corpus / "gnosis" / f"{files[table]}.csv", "CSVWithNames")
        assert warehouse.value(f"SELECT count() FROM {table} FINAL") == count


@pytest.fixture
def mainnet(warehouse, corpus, tmp_path):
    """Views over rows of which version 1 is stale, and version 3 is in an orphaned block."""
    ch = warehouse
    evm_decode("signatures", corpus / "mainnet_abis.csv", "--out-dir", tmp_path)
    load_seeds(ch, tmp_path)
    load_seeds(ch, tmp_path)
    insert_file(ch, "contracts_abi", corpus / "mainnet_abis.csv", "CSVWithNames")
    create_reorg_tables(ch)
    ch.run(f"""
        CREATE TABLE true_logs ENGINE = Log AS SELECT * FROM {parquet(corpus, "mainnet_logs")};
        CREATE TABLE true_traces ENGINE = Log AS
        SELECT block_number, transaction_hash, 0 AS transaction_index, trace_id AS trace_address,
            action_to, action_input, '0' AS action_value, call_type AS action_call_type, error,
            status
        FROM {parquet(corpus, "mainnet_traces")};
        INSERT INTO checkpoints VALUES (1, 99999999)""")
    for table, payload in [("logs", "data"), ("traces", "action_input")]:
        ch.run(f"""
            CREATE TABLE mixed_{table} ENGINE = Log AS
            SELECT * REPLACE (if(insert_version = 2, {payload}, 'damaged') AS {payload}),
                arrayJoin([1, 2, 3]) AS insert_version,
                SHA256(toString(block_number + (insert_version = 3))) AS block_hash
            FROM true_{table};
            INSERT INTO canonical
            SELECT DISTINCT 1, block_number, hex(SHA256(toString(block_number))), 1
            FROM true_{table}""")
    create(ch, "views", "--logs", "mixed_logs", "--traces", "mixed_traces", *REORGS)
    return ch


def digest(ch, row_id, name, params, source):
    [found] = ch.rows(f"""
        SELECT count(), countIf({name} != ''), sum(cityHash64({row_id}, {name}, {params}))
        FROM {source} SETTINGS max_block_size = 500""")
    assert found[1] > 3000
    return found


def test_logs_decode_as_with_each_contracts_whole_abi(mainnet):
    direct = f"""(SELECT *, evm_inspect_log([topic0, topic1, topic2, topic3], data, whole_abi) AS r
        FROM true_logs JOIN (SELECT contract, whole_abi FROM {WHOLE_ABIS}) AS a
        ON address = contract)"""
    row_id = "block_number, log_index"
    through_view = digest(mainnet, row_id, "event_name", "decoded_params", "decoded_logs")
    assert through_view == digest(mainnet, row_id, "r.1", "r.3", direct)


def test_traces_decode_as_with_each_contracts_whole_abi(mainnet):
    """The data's own `status` is 0 for a call that failed, and for every call under it."""
    direct = f"""(SELECT *, evm_inspect_call(action_input, whole_abi) AS r
        FROM true_traces JOIN (SELECT contract, whole_abi FROM {WHOLE_ABIS}) AS a
        ON action_to = contract WHERE status = 1 AND length(action_input) >= 4)"""
    row_id = "trace_address"
    through_view = digest(mainnet, row_id, "function_name", "decoded_input", "decoded_traces")
    assert through_view == digest(mainnet, row_id, "r.1", "r.3", direct)


def test_typed_sums(ch, corpus):
    ch.run(f"CREATE TABLE logs ENGINE = Log AS SELECT * FROM {parquet(corpus, 'mainnet_logs')}")
    abi = corpus / "mainnet_abi_union.json"
    create(ch, "events", "m", abi, "--logs", "logs", only="m__swap_c420|m__order_fulfilled")
    expected = f"FROM {parquet(corpus, 'expected_logs')} WHERE signature LIKE"
    swaps = f"SELECT count(), sum(toInt256(values[3])) {expected} 'Swap(%uint160,uint128,int24)'"
    assert ch.rows("SELECT count(), sum(amount0) FROM m__swap_c420") == ch.rows(swaps)
    items = ch.value(f"SELECT sum(JSONLength(values[6])) {expected} 'OrderFulfilled(%'")
    assert ch.value("SELECT sum(length(consideration)) FROM m__order_fulfilled") == items > 0
