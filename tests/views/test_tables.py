"""Views that are made for a table: its names, its encodings and its keys."""

import pytest

from chain import (
    ALICE,
    PAY,
    REORGS,
    TRANSFER,
    add_abis,
    address,
    column,
    create,
    create_reorg_tables,
    insert,
    payment,
    placed,
    reads_at_most,
    recoded,
    trace,
    transaction,
    transfer,
    word,
)
from sandbox.clickhouse import evm_decode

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


@pytest.fixture
def db(warehouse):
    add_abis(warehouse, {TOKEN: f"{TRANSFER}\n{PAY}"})
    insert(warehouse, "logs", transfer(101, 0, TOKEN, 7))
    insert(warehouse, "transactions", transaction(101, 0, TOKEN, payment(7)))
    insert(warehouse, "traces", trace(101, 0, "0", TOKEN, payment(7)))
    return warehouse


def reshape(ch, table, columns):
    ch.run(f"""CREATE TABLE theirs ENGINE = MergeTree ORDER BY tuple() AS SELECT {columns}
        FROM {table} SETTINGS prefer_column_name_to_alias = 1""")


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


@pytest.mark.parametrize("look", ["--url", "--lower-case"])
def test_a_fixed_address_that_ends_in_zeros(db, url, look):
    db.run(f"CREATE TABLE theirs ENGINE = Memory AS {recoded('logs', 'fixed')}")
    options = ["--logs", "theirs", look, *[url] * (look == "--url")]
    create(db, "views", *options, only="decoded_logs")
    create(db, "events", "t", "erc20", "--address", TOKEN, *options, only="t__transfer")
    assert db.rows("SELECT decoded_params['value'], value FROM decoded_logs, t__transfer") == [
        ["7", 7]
    ]


@pytest.mark.parametrize(
    "time",
    [
        "toUInt64({}) * 1000",
        "toInt64({}) * 1000000",
        "toDecimal128(toUInt32({}), 0)",
        "toString({})",
        "'0x' || lower(hex(toUInt32({})))",
    ],
)
def test_our_own_time_column_in_any_unit_even_before_it_has_rows(db, url, time):
    reshape(db, "logs", f"* REPLACE ({time.format('block_timestamp')} AS block_timestamp)")
    db.run("RENAME TABLE theirs TO later; CREATE TABLE theirs AS later")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs_by_time")
    create(db, "events", "t", "erc20", "--logs", "theirs", "--url", url, only="t__transfer")
    db.run("INSERT INTO theirs SELECT * FROM later")
    twin = f"decoded_logs_by_time(from_time = {NOON}, to_time = {NOON + 1})"
    assert db.rows(f"SELECT block_timestamp FROM {twin}") == db.rows(
        "SELECT block_timestamp FROM theirs"
    )
    assert db.value("SELECT block_timestamp FROM t__transfer") == NOON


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
    options = ["--transactions", "theirs", "--url", url, "--extra-columns", "call_value,success"]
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


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("ReplacingMergeTree(ver, mark)", [(1, 1, 0), (1, 2, 0), (2, 1, 0), (2, 2, 1)]),
        ("VersionedCollapsingMergeTree(sign, ver)", [(1, 2, 0), (2, 1, 0), (2, 1, 1)]),
    ],
)
def test_a_merge_table_follows_the_engine_under_it(db, url, kind, rows):
    def select(block, version, is_gone):
        return f"""SELECT * REPLACE ({block} AS block_number, '{word(version)}' AS data),
            {version} AS ver, {is_gone} AS mark, toInt8(1 - 2 * mark) AS sign FROM logs"""

    db.run(rf"""
        CREATE TABLE part_1 ENGINE = {kind} ORDER BY block_number EMPTY AS {select(*rows[0])};
        CREATE TABLE theirs AS part_1 ENGINE = Merge(currentDatabase(), '^part_\\d');
        SYSTEM STOP MERGES part_1""")
    for row in rows:
        db.run(f"INSERT INTO part_1 {select(*row)}")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    assert db.rows("SELECT block_number, decoded_params['value'] FROM decoded_logs") == [[1, "2"]]


@pytest.mark.parametrize(
    ("columns", "abi", "warning"),
    [
        ("*, arrayJoin(['base', 'gnosis']) AS network", TRANSFER, "several values of network"),
        ("* REPLACE (toFixedString('', 32) AS topic3)", TRANSFER, "cannot be NULL"),
        (
            "*",
            "event M(address indexed a, address b); event M(address a, address indexed b)",
            "first",
        ),
    ],
)
def test_what_would_be_misread_gets_a_warning(db, url, cli, tmp_path, columns, abi, warning):
    reshape(db, "logs", columns)
    (tmp_path / "abi").write_text(abi)
    assert warning in cli("sql", "events", "t", "abi", "--logs", "theirs", "--url", url).stderr


def test_a_flag_names_any_other_column(db, url):
    reshape(db, "logs", "* EXCEPT (address, data), address AS `the emitter`, data AS payload")
    for look in [[], ["--url", url]]:
        named = ["--column", "address=the emitter", "--column", "logs.data=payload"]
        create(db, "views", "--logs", "theirs", *named, *look, only="decoded_logs")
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


def test_a_table_without_times_says_so(db, url, cli):
    reshape(db, "logs", "* EXCEPT block_timestamp")
    assert "no time column" in cli("sql", "views", "--logs", "theirs", "--url", url).stderr
    for look in [[], ["--url", url]]:
        create(db, "views", "--logs", "theirs", *look, only="decoded_logs(_by_time)?")
        assert db.value("SELECT count() FROM decoded_logs") == 1
        with pytest.raises(RuntimeError, match="no time column"):
            db.text(
                "SELECT * FROM decoded_logs_by_time(from_time = 1e9, to_time = 2e9)".replace(
                    "e9", "0" * 9
                )
            )


def fill(ch, engine, address_of="address"):
    ch.run(f"""CREATE TABLE theirs ENGINE = {engine} SETTINGS allow_nullable_key = 1 AS
        SELECT l.* REPLACE (toNullable(toUInt32(number)) AS block_number, {address_of} AS address),
            1 AS insert_version FROM logs AS l, numbers(200000) AS n""")


@pytest.mark.parametrize("kind", ["MergeTree", "ReplacingMergeTree(insert_version)"])
def test_a_where_on_blocks_reads_only_those(db, url, kind):
    fill(db, f"{kind} ORDER BY (block_number, transaction_index, log_index)")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    create(db, "events", "t", "erc20", "--logs", "theirs", "--url", url, only="t__transfer")
    is_recent = db.value("SELECT version()") >= "26"
    for view in ["decoded_logs"] + ["t__transfer"] * is_recent:
        query = f"SELECT count() FROM {view} WHERE block_number BETWEEN 50000 AND 50009"
        assert db.value(query) == 10
        assert reads_at_most(db, query, 40000)


def test_declared_lower_case_uses_an_index_on_the_address(db, url):
    other = "lower(hex(substring(SHA256(toString(number)), 1, 20)))"
    fill(db, "MergeTree ORDER BY address", f"if(number = 0, address, {other})")
    for declared in [[], ["--lower-case"]]:
        create(db, "views", "--logs", "theirs", "--url", url, *declared, only="decoded_logs")
        assert db.value("SELECT count() FROM decoded_logs") == 1
        assert reads_at_most(db, "SELECT count() FROM decoded_logs", 50000) == bool(declared)


def test_a_replicated_database_gets_neither_cluster_nor_paths(ch):
    for command in [["registry"], ["views", "--logs", "l"]]:
        script = evm_decode("sql", *command, "--cluster", "main", "--replicated-database")
        assert "ENGINE = ReplicatedReplacingMergeTree\n" in script
        assert "ON CLUSTER" not in script and "{replica}" not in script


@pytest.mark.parametrize("block", ["toUInt32(number)", "toNullable(toUInt32(number))"])
def test_raw_rows_are_never_the_side_of_a_join_that_is_held_in_memory(db, url, block):
    for table in ("logs", "traces"):
        db.run(f"""CREATE TABLE many_{table} ENGINE = MergeTree ORDER BY block_number
            SETTINGS allow_nullable_key = 1 AS SELECT t.* REPLACE ({block} AS block_number),
                1 AS insert_version, 0 AS removed FROM {table} AS t, numbers(20000) AS n""")
    for look in [[], ["--url", url]]:
        tables = ["--logs", "many_logs", "--traces", "many_traces"]
        create(db, "views", *tables, *look, only="decoded_(logs|traces)")
        for view in ("decoded_logs", "decoded_traces"):
            plan = db.text(f"EXPLAIN actions = 1 SELECT * FROM {view}").lower()
            assert "type: left" in plan and "type: right" not in plan


REPLACING = "ReplacingMergeTree(insert_version) PARTITION BY toYYYYMM(block_timestamp)"


def copy_unmerged(ch, select, engine, key):
    """Each version is a part of its own."""
    ch.run(f"""CREATE TABLE theirs ENGINE = {engine} ORDER BY ({key})
        SETTINGS allow_nullable_key = 1 AS SELECT * FROM ({select}) WHERE 0;
        SYSTEM STOP MERGES theirs""")
    for version in column(ch, f"SELECT DISTINCT insert_version FROM ({select})"):
        ch.run(f"INSERT INTO theirs SELECT * FROM ({select}) WHERE insert_version = {version}")


@pytest.mark.parametrize(
    ("family", "flags"), [("MergeTree", []), ("MergeTree", ["--lower-case"]), (REPLACING, [])]
)
def test_a_block_that_a_reorg_moved_to_the_next_month_is_in_that_one_alone(db, url, family, flags):
    stale = transfer(131, 0, TOKEN, 1, block_timestamp="2025-01-31 23:59:59")
    moved = {"block_timestamp": "2025-02-01 00:00:11", "block_hash": word(5), "version": 2}
    insert(db, "logs", stale, transfer(131, 0, TOKEN, 2, **moved))
    key = "block_number, transaction_index, log_index"
    copy_unmerged(db, "SELECT *, insert_version FROM logs", family, key)
    options = ["--logs", "theirs", "--url", url, *flags]
    create(db, "views", *options, only="decoded_logs_by_time")
    create(db, "events", "t", "erc20", *options, only="t__transfer_by_time")
    for first, end, expected in [("1970-01-01", "2025-02-01", 7), ("2025-02-01", "2106-02-07", 2)]:
        twin = f"by_time(from_time = '{first}', to_time = '{end}')"
        assert column(db, f"SELECT value FROM t__transfer_{twin}") == [expected]
        assert column(db, f"SELECT decoded_params['value'] FROM decoded_logs_{twin}") == [
            str(expected)
        ]


def test_a_row_that_is_deleted_by_its_key_alone(db, url):
    insert(db, "logs", transfer(102, 0, TOKEN, 8), placed(102, 0, log_index=0, version=2))
    select = """SELECT * REPLACE (if(is_deleted, '', transaction_hash) AS transaction_hash),
        insert_version, toUInt8(address IS NULL) AS is_deleted FROM logs"""
    engine = "ReplacingMergeTree(insert_version, is_deleted)"
    copy_unmerged(db, select, engine, "block_number, transaction_index, log_index")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["7"]


@pytest.mark.parametrize(
    ("key", "options"), [("action_to, block_number", []), ("block_number", REORGS)]
)
def test_a_failure_that_was_replaced_takes_no_call_with_it(db, url, key, options):
    create_reorg_tables(db)
    db.run(f"INSERT INTO canonical VALUES (1, 101, '{word(101)}', 1)")
    db.run("INSERT INTO checkpoints VALUES (1, 101)")
    root = trace(101, 0, "", TOKEN, payment(6))
    insert(db, "traces", root | {"error": "Reverted"}, root | {"version": 2})
    copy_unmerged(db, recoded("traces", "fixed"), "MergeTree", key)
    create(db, "views", "--traces", "theirs", "--url", url, *options, only="decoded_traces")
    assert column(db, "SELECT decoded_input['value'] AS v FROM decoded_traces ORDER BY v") == [
        "6",
        "7",
    ]


def test_a_row_that_is_cancelled_twice(db, url):
    insert(db, "logs", *(transfer(102, 0, TOKEN, 8, version=n) for n in (1, 2, 3)))
    select = (
        "SELECT *, insert_version, if(insert_version = 1, 1, -1)::Int8 AS sign, 1 AS v FROM logs"
    )
    copy_unmerged(db, select, "VersionedCollapsingMergeTree(sign, v)", "block_number, log_index")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["7"]


def test_a_corrected_address_beside_canonical_blocks(db, url):
    create_reorg_tables(db)
    db.run(f"INSERT INTO canonical VALUES (1, 101, '{word(101)}', 1)")
    db.run("INSERT INTO checkpoints VALUES (1, 101)")
    insert(db, "logs", transfer(101, 0, address(1), 7, version=2), transfer(101, 1, TOKEN, 8))
    copy_unmerged(db, "SELECT *, insert_version FROM logs", "MergeTree", "block_number")
    for look in ([], ["--url", url]):
        create(db, "views", "--logs", "theirs", *REORGS, *look, only="decoded_logs")
        assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["8"]


def test_a_twin_prunes_on_a_number_whose_unit_is_not_known_yet(db, url):
    insert(db, "logs", *(transfer(301, index, TOKEN, 1) for index in range(500)))
    select = "SELECT * REPLACE (toUInt64(block_timestamp) AS block_timestamp) FROM logs"
    db.run(f"""CREATE TABLE theirs ENGINE = MergeTree ORDER BY tuple()
        PARTITION BY toYYYYMM(toDateTime(block_timestamp)) AS {select} WHERE 0""")
    create(db, "events", "t", "erc20", "--logs", "theirs", "--url", url, only="t__transfer_by_time")
    db.run(f"INSERT INTO theirs {select}")
    query = f"SELECT value FROM t__transfer_by_time(from_time = {NOON}, to_time = {NOON + 1})"
    assert column(db, query) == [7]
    assert reads_at_most(db, query, 100)


@pytest.mark.parametrize("looks", [False, True])
def test_every_twin_by_time_names_the_missing_column(db, url, looks):
    reshape(db, "logs", "* EXCEPT block_timestamp")
    options = ["--logs", "theirs", "--all-contracts", *["--url", url] * looks]
    create(db, "views", *options, only=".*_by_time")
    for view in ("decoded_logs", "decode_coverage", "unregistered_contracts"):
        with pytest.raises(RuntimeError, match="(?s)The table has no time column.*THROW_IF"):
            db.rows(f"SELECT * FROM {view}_by_time(from_time = {NOON}, to_time = {NOON + 1})")


def test_a_creation_is_no_call(db):
    insert(db, "transactions", transaction(102, 0, "", payment(8), to_address=None))
    create(db, "views", "--transactions", "transactions", "--all-contracts", only="decoded_calls")
    assert column(db, "SELECT decoded_input['value'] FROM decoded_calls") == ["7"]
