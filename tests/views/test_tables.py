"""Views that are made for a table: its names and its encodings."""

import pytest

from chain import (
    ALICE,
    address,
    column,
    create,
    insert,
    payment,
    recoded,
    reshape,
    trace,
    transaction,
    word,
)
from tests.support.clickhouse import evm_decode

TOKEN = address(0)
NOON = 1735732800
PLACED = "block_number, transaction_index, transaction_hash"
TOPICS = "arrayMap(t -> concat('0x', assumeNotNull(t)), [topic0, topic1, topic2])"
LOG = f"{PLACED}, log_index, address, data"
RAW = "unhex(address) AS address, unhex(data) AS data, log_index"

# Each is the columns of a table, made from ours.
LOGS = {
    "ethereum-etl": f"{LOG}, {TOPICS} AS topics, toUnixTimestamp(block_timestamp) AS timestamp",
    "one string": f"""{LOG}, toJSONString({TOPICS}) AS topics,
        toUInt64(block_timestamp) * 1000 AS block_time""",
    "postgres array": rf"""{PLACED}, log_index, '\\x' || address AS address, '\\x' || data AS data,
        '{{\\x' || concat_ws(',\\x', topic0, topic1, topic2) || '}}' AS topics,
        toString(block_timestamp) AS time""",
    "fixed array": f"""{PLACED}, {RAW}, block_timestamp,
        arrayMap(t -> toFixedString(unhex(assumeNotNull(t)), 32), [topic0, topic1, topic2])
        AS topics""",
    "padded JSON": rf"""{LOG}, block_timestamp,
        '[\n  "' || concat_ws('",\n  "', topic0, topic1, topic2) || '",\n  null\n]' AS topics""",
    "two spellings": f"""{LOG}, topic0, topic1, topic2, topic3, block_timestamp, 5 AS timestamp,
        '' AS contract_address, '' AS log_data, 0 AS is_deleted, 1 AS _peerdb_is_deleted""",
    "absent as 0x": f"{LOG}, block_timestamp, topic0, topic1, topic2, '0x' AS topic3",
    "raw words": f"{PLACED}, {RAW}, block_timestamp, unhex(topic0 || topic1 || topic2) AS topics",
    "camel case": """block_number AS blockNumber, transaction_hash AS txHash, log_index AS logIndex,
        address AS contract_address, data, topic0 AS topic_1, topic1 AS topic_2, topic2 AS topic_3,
        topic3 AS topic_4, block_timestamp AS blockTimestamp""",
}
CALLS = {
    "transactions": """block_number, transaction_index, transaction_hash AS hash, block_timestamp,
        from_address, to_address, '0x' || input AS input, 9 AS value, success AS receipt_status""",
    "traces": rf"""{PLACED}, block_timestamp, [0, 2] AS trace_address, action_from AS from_address,
        '\\x' || action_to AS to_address, '\\x' || action_input AS input, 9 AS value,
        'DELEGATECALL' AS call_type""",
}


@pytest.mark.parametrize("shape", LOGS)
def test_logs_as_indexers_store_them(db, url, shape):
    reshape(db, "logs", LOGS[shape])
    create(db, "views", "--logs", "theirs", "--url", url, "--hex-text", only="decoded_logs")
    create(db, "events", "t", "erc20", "--logs", "theirs", "--url", url, only="t__transfer")
    shown = "SELECT toUInt32(block_timestamp), transaction_hash, decoded_params['value']"
    assert db.rows(f"{shown} FROM decoded_logs WHERE contract_address = '{TOKEN}'") == [
        [NOON, f"0x{word(101000)}", "7"]
    ]
    assert db.rows("SELECT block_timestamp, address, value FROM t__transfer") == [[NOON, TOKEN, 7]]


@pytest.mark.parametrize(("kind", "view"), [("transactions", "calls"), ("traces", "traces")])
def test_calls_as_indexers_store_them_and_without_logs(db, url, kind, view):
    reshape(db, kind, CALLS[kind])
    options = ["--url", url, "--hex-text", "--extra-columns", "from_address,success"]
    create(db, "views", f"--{kind}", "theirs", *options, only=f"decoded_{view}")
    shown = f"SELECT value, decoded_input['value'], from_address, success FROM decoded_{view}"
    assert db.rows(shown) == [[9, "7", ALICE, True]]


def test_a_fixed_address_that_ends_in_zeros(db):
    db.run(f"CREATE TABLE theirs ENGINE = Memory AS {recoded('logs', 'fixed')}")
    options = ["--logs", "theirs"]
    create(db, "views", *options, only="decoded_logs")
    create(db, "events", "t", "erc20", "--address", TOKEN, *options, only="t__transfer")
    assert db.rows("SELECT decoded_params['value'], value FROM decoded_logs, t__transfer") == [
        ["7", 7]
    ]


def test_amounts_and_statuses_in_any_form(db, url):
    amounts = [
        "'1000000000000000000000'",
        "'0x3635c9adc5dea00000'",
        "1e21",
        f"unhex('{word(10**21)}')",
        f"'{word(10**21)}'",
        f"toDecimal256('{10**21}', 9)",
    ]
    statuses = {
        "'0x1'": True,
        "'0x0'": False,
        "'Success'": True,
        "toNullable(true)": True,
        "CAST('failed' AS Enum8('failed' = 1))": False,
        "CAST(NULL AS Nullable(UInt8))": None,
    }
    options = ["--transactions", "theirs", "--include-failed", "--extra-columns", "call_value"]
    for amount, (status, success) in zip(amounts, statuses.items(), strict=True):
        reshape(db, "transactions", f"* REPLACE ({amount} AS value_string, {status} AS success)")
        create(db, "events", "t", "erc20", *options, only="t__transfer_call")
        assert db.rows("SELECT call_value, success FROM t__transfer_call") == [[10**21, success]]
        db.run("DROP TABLE theirs")


def test_a_status_tells_failed_traces_where_no_error_does(db, url):
    paths = {"1": 1, "1_0": 2, "2": 3}
    insert(db, "traces", *(trace(101, 0, at, TOKEN, payment(n)) for at, n in paths.items()))
    status = "map('1', '0x0', '2', 'unheard of')[assumeNotNull(trace_address)] AS status"
    reshape(db, "traces", f"* EXCEPT error, {status}")
    create(db, "views", "--traces", "theirs", "--url", url, only="decoded_traces")
    assert column(db, "SELECT decoded_input['value'] FROM decoded_traces ORDER BY 1") == ["3", "7"]


def test_topics_that_cannot_be_null_need_their_count(db, url, cli):
    fixed = ", ".join(
        f"toFixedString(unhex(ifNull(topic{n}, '')), 32) AS topic{n}" for n in range(4)
    )
    reshape(db, "logs", f"{PLACED}, {RAW}, {fixed}, 3 AS how_many")
    refused = cli("sql", "views", "--logs", "theirs", "--url", url)
    assert refused.returncode == 1 and "--column topic_count=" in refused.stderr
    create(db, "views", "--logs", "theirs", "--column", "topic_count=how_many", only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["7"]


@pytest.mark.parametrize("command", [["views"], ["events", "t", "erc20"]])
def test_no_view_is_made_without_a_connection(cli, command):
    refused = cli("sql", *command, "--logs", "logs")
    assert (refused.returncode, refused.stdout) == (1, "") and "--url" in refused.stderr


def test_a_flag_names_any_other_column(db, url):
    reshape(db, "logs", "* EXCEPT (address, data), address AS `the emitter`, data AS payload")
    named = ["--column", "address=the emitter", "--column", "logs.data=payload"]
    create(db, "views", "--logs", "theirs", *named, only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["7"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--logs", "lgos"], "lgos"),
        (["--logs", "traces"], "`traces` has no column address; give its name with --column"),
        (["--logs", "logs", "--column", "address=emitter"], "`logs` has no column emitter"),
        (["--logs", "logs", "--column", "adress=data"], "no column is called adress"),
        (["--logs", "logs", "--extra-columns", "success"], "'success', but these tables offer"),
        (["--logs", "logs", "--canonical-blocks", "nope", "--checkpoints", "logs"], "nope"),
        (["--logs", "logs", "--password", "hunter2"], "password"),
    ],
)
def test_a_wrong_name_gets_one_line(db, url, cli, arguments, message):
    result = cli("sql", "views", "--url", url, *arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr and "hunter2" not in result.stderr


@pytest.mark.parametrize("source", ["file('logs.parquet')", "(SELECT * FROM logs)"])
def test_a_source_that_is_no_table_is_refused(cli, source):
    result = cli("sql", "views", "--logs", source)
    assert (result.returncode, result.stdout) == (2, "")
    assert "CREATE VIEW" in result.stderr


def test_a_replicated_database_gets_neither_cluster_nor_paths(db, url):
    for command in [["registry"], ["views", "--logs", "logs", "--url", url]]:
        script = evm_decode("sql", *command, "--cluster", "main", "--replicated-database")
        assert "ENGINE = ReplicatedReplacingMergeTree()\n" in script
        assert "ON CLUSTER" not in script and "{replica}" not in script


def test_a_creation_is_no_call(db):
    insert(db, "transactions", transaction(102, 0, "", payment(8), to_address=None))
    create(db, "views", "--transactions", "transactions", "--all-contracts", only="decoded_calls")
    assert column(db, "SELECT decoded_input['value'] FROM decoded_calls") == ["7"]
