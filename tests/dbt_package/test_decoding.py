"""Which rows the macros pick, and what they make of them."""

import json
import re

import pytest
from models import LOGS, REGISTRY, TRACES, call_of, calls, logs, values

from chain import (
    ALICE,
    BOB,
    PAY,
    TRANSFER,
    ZERO,
    add_abis,
    address,
    calldata,
    code,
    create,
    encode,
    insert,
    log,
    payment,
    reads_at_most,
    recoded,
    topic,
    trace,
    transaction,
    transfer,
    word,
)

TOKEN, OTHER, PROXY, UNKNOWN, FACTORY = map(address, range(5))


@pytest.fixture
def db(warehouse):
    add_abis(warehouse, {TOKEN: f"{TRANSFER}\n{PAY}\nevent Paused()", OTHER: f"{TRANSFER}\n{PAY}"})
    listed = [
        (TOKEN.upper(), "Token", ""),
        (PROXY, "Proxy", TOKEN),
        (PROXY[2:], "Proxy", TOKEN),
        (OTHER, "Proxy", ""),
    ]
    insert(
        warehouse,
        "contracts_registry",
        *(
            dict(zip(["address", "contract_type", "abi_source_address"], row, strict=True))
            for row in listed
        ),
    )
    for n, contract in enumerate([TOKEN, OTHER, PROXY, UNKNOWN], 1):
        for value, version in [(99, 0), (n, 1)]:
            insert(warehouse, "logs", transfer(100 * n + 1, 0, contract, value, version=version))
            insert(
                warehouse,
                "transactions",
                transaction(100 * n + 1, 0, contract, payment(value), version=version),
            )
            insert(
                warehouse,
                "traces",
                trace(100 * n + 1, 0, None, contract, payment(value), version=version),
            )
    return warehouse


PATTERNS = {
    "one": ([f"contract_address='{TOKEN.upper()}'"], [1]),
    "listed": ([f"contract_address=['{TOKEN}', '{OTHER[2:]}', '{TOKEN}', '{UNKNOWN}']"], [0, 1, 2]),
    "whitelist": (["contract_address_ref=ref('whitelist')"], [0, 1, 2]),
    "registry": ([REGISTRY, f"contract_address='{UNKNOWN}'"], [1, 2, 3]),
    "typed": ([REGISTRY, "contract_type_filter='Proxy'"], [2, 3]),
    "borrowed": ([f"contract_address='{UNKNOWN}'", f"abi_source_address='{TOKEN}'"], [4]),
    "standard": ([REGISTRY, "abi_source_address='erc20'", "start_blocktime='2025-02-01'"], [2, 3]),
    "no_abi": ([f"contract_address='{UNKNOWN}'"], [0]),
    "inline": ([f"contract_address='{UNKNOWN}'", f"abi={[TRANSFER, PAY]}"], [4]),
    "everywhere": (["all_addresses=true", f"abi={[TRANSFER, PAY]}"], [1, 2, 3, 4]),
}


def test_every_way_to_name_contracts(db, project):
    project.add(
        whitelist="{{ config(materialized='ephemeral') }} "
        "SELECT address FROM {{ ref('contracts_registry') }}"
    )
    for name, (arguments, _) in PATTERNS.items():
        project.add(**{f"l_{name}": logs(*arguments), f"c_{name}": calls(*arguments)})
    project.dbt("run")
    expected = {name: rows for name, (_, rows) in PATTERNS.items()}
    assert {name: values(db, f"l_{name}") for name in PATTERNS} == expected
    assert {name: values(db, f"c_{name}", "decoded_input") for name in PATTERNS} == expected


def test_the_same_columns_and_rows_as_the_plain_views(db, project):
    add_abis(db, {PROXY: "event Own()", FACTORY: "event Note(uint8 indexed a) anonymous"})
    insert(db, "contracts_registry", {"address": FACTORY}, {"address": UNKNOWN})
    insert(
        db,
        "logs",
        log(501, 0, FACTORY, [word(3)]),
        log(501, 1, PROXY, [topic("Own()")]),
        transfer(501, 2, TOKEN, 1, data="00"),
    )
    insert(
        db,
        "transactions",
        transaction(501, 0, TOKEN, "abcd"),
        transaction(501, 1, TOKEN, payment(1) + "00", success=0),
    )
    insert(
        db,
        "traces",
        trace(501, 0, "0", TOKEN, payment(1), error="Reverted"),
        trace(501, 0, "0_0", TOKEN, payment(2)),
        trace(501, 0, "1", TOKEN, "deadbeef"),
    )
    tables = ["--logs", "logs", "--transactions", "transactions", "--traces", "traces"]
    create(db, "views", *tables, "--hex-text=false", only="decoded_(logs|calls|traces)")
    extra = "extra_columns=['warnings', 'error']"
    project.add(
        m_logs=logs(REGISTRY, extra),
        m_calls=calls(REGISTRY, extra, "include_failed=false"),
        m_traces=calls(REGISTRY, extra, source=TRACES),
        plain=logs(REGISTRY),
    )
    project.dbt("run")
    for name, count in [("logs", 7), ("calls", 4), ("traces", 5)]:
        tables = [f"m_{name}", f"decoded_{name}"]
        model, view = (sorted(db.text(f"SELECT * FROM {table}").splitlines()) for table in tables)
        assert (model, len(model)) == (view, count)
        model, view = (db.text(f"DESCRIBE {table}") for table in tables)
        assert model == view.replace("Map(String, String)", "Map(String, Nullable(String))")
    assert db.rows("DESCRIBE plain")[-1][0] == "decoded_params"
    assert db.value("SELECT countIf(decoded_params['missing'] IS NULL) FROM plain") == 7


def test_other_arguments(db, project):
    insert(db, "logs", log(102, 0, TOKEN, [topic("Paused()")]))
    one = f"contract_address='{TOKEN}'"
    subquery = (
        f"""'(SELECT * EXCEPT address, address AS emitter, insert_version FROM ' ~ {LOGS} ~ ')'"""
    )
    renamed = logs(one, "address_column='emitter'", source=subquery)
    project.add(
        named=logs(REGISTRY, "event_name_filter=['Paused']"),
        one_event=logs(
            "all_addresses=true", f"abi_source_address='{TOKEN}'", "event_name_filter='Paused'"
        ),
        nested=f"SELECT event_name AS name FROM ({renamed}) SETTINGS max_threads = 1",
        starred=logs(one, source=f"'SELECT * FROM ' ~ {LOGS}"),
        as_json=f"{{{{ decode_logs({LOGS}, '{TOKEN}') }}}}",
        guide=call_of("decode_calls", f"source_table={TRACES}", one, "selector_column='action_to'"),
        as_view="{{ config(materialized='view') }}" + logs(one),
    )
    project.dbt("run")
    assert (
        db.rows("SELECT event_name FROM named")
        == db.rows("SELECT event_name FROM one_event")
        == [["Paused"]]
    )
    assert db.rows("SELECT * FROM nested ORDER BY name") == [["Paused"], ["Transfer"]]
    assert json.loads(
        db.value("SELECT max(decoded_params) FROM as_json WHERE block_number = 101")
    ) == {"from": ALICE, "to": ZERO, "value": "1"}
    assert values(db, "guide", "decoded_input") == [1]
    assert values(db, "as_view") == values(db, "starred") == [0, 1]


@pytest.mark.parametrize("form", ["prefixed", "upper", "raw", "fixed"])
def test_forms_of_source(db, project, form):
    for table in ("logs", "traces"):
        db.run(f"CREATE TABLE raw_{table} ENGINE = Log AS {recoded(table, form)}")
    project.add(
        l=logs(
            REGISTRY, "event_name_filter=['Transfer']", source="source('execution', 'raw_logs')"
        ),
        t=calls(REGISTRY, source="source('execution', 'raw_traces')"),
    )
    project.dbt("run")
    assert values(db, "l") == values(db, "t", "decoded_input") == [1, 2, 3]


# Each is a declaration, its data, and the parameters: the values that the old macros got wrong.
DIFFERENCES = [
    (
        "uint8, uint8 x, uint8 x",
        encode("uint8,uint8,uint8", 1, 2, 3),
        {"arg0": "1", "x": "2", "x_2": "3"},
    ),
    ("bytes4 b", encode("bytes4", b"abcd"), {"b": "0x61626364"}),
    ("(uint8 a, string s) t", encode("(uint8,string)", (1, "x")), {"t": '{"a":"1","s":"x"}'}),
    (
        "(bool on)[] t, bytes[] b, string[] s, uint8[][] n",
        encode("(bool)[],bytes[],string[],uint8[][]", [(True,)], [b"\x01"], ["a/b"], [[1], []]),
        {"t": '[{"on":"1"}]', "b": '["0x01"]', "s": '["a/b"]', "n": '[["1"],[]]'},
    ),
    (
        "uint8[2] pair, (bool a, bool b) t, uint8 after",
        encode("uint8[2],(bool,bool),uint8", [1, 2], (False, True), 3),
        {"pair": '["1","2"]', "t": '{"a":"0","b":"1"}', "after": "3"},
    ),
    (
        "uint8 n, bool b, string s",
        word(511) + word(2) + word(96) + word(1) + "ff" + "00" * 31,
        {"n": "255", "b": "1", "s": "\ufffd"},
    ),
    ("uint256[] short", word(32) + word(2**40), {}),
]


def test_intended_differences_in_values(warehouse, project, tmp_path):
    ch = warehouse
    lines = [
        f"{kind} E{n}({declared})"
        for n, (declared, *_) in enumerate(DIFFERENCES)
        for kind in ("event", "function")
    ]
    add_abis(ch, {TOKEN: "\n".join([*lines, "event Transfer(address a, address b, uint256 c)"])})
    for n, (_, data, _) in enumerate(DIFFERENCES):
        hashed = ch.value(f"SELECT signature FROM event_signatures WHERE event_name = 'E{n}'")
        insert(ch, "logs", log(101 + n, 0, TOKEN, [hashed], data))
        insert(ch, "transactions", transaction(101 + n, 0, TOKEN, hashed[:8] + data))
    insert(ch, "logs", transfer(201, 0, TOKEN, 1))
    one = f"contract_address='{TOKEN}'"
    project.add(
        l=logs(one, "extra_columns='error'"),
        c=calls(one),
        j=f"{{{{ decode_logs({LOGS}, {one}) }}}}",
    )
    project.dbt("run")
    expected = [[params] for *_, params in DIFFERENCES]
    assert ch.rows("SELECT decoded_params FROM l ORDER BY block_number") == [*expected, [{}]]
    assert ch.rows("SELECT decoded_input FROM c ORDER BY block_number") == expected
    errors = ch.rows("SELECT error FROM l WHERE event_name = '' ORDER BY block_number")
    assert [code(error) for [error] in errors] == ["data_too_short", "topic_count_mismatch"]
    assert "a/b" in ch.value("SELECT decoded_params FROM j WHERE event_name = 'E3'")


def test_success_callers_and_return_data(db, project):
    def at(path, value, **columns):
        return trace(501, 0, path, TOKEN, payment(value), result_output=word(1), **columns)

    insert(
        db,
        "traces",
        at(None, 10),
        trace(501, 0, "1", UNKNOWN, calldata("f()"), error="Reverted"),
        at("1_0_2", 11, action_call_type="delegate_call"),
        at("10", 12),
        at("2", 13, error="Out of gas"),
        at("3", 14, error="Stale", version=0),
        at("3", 14),
    )
    insert(db, "transactions", transaction(501, 0, TOKEN, payment(5), success=0))
    common = [f"contract_address='{TOKEN}'", "start_blocktime='2025-05-01'"]
    extra = ["from_address", "call_type", "success"]
    project.add(
        t=calls(
            *common,
            f"extra_columns={[*extra, 'decoded_output', 'output_error']}",
            "include_failed=true",
            source=TRACES,
        ),
        joined=calls(REGISTRY, common[1], "extra_columns='success'", source=TRACES),
        c=calls(*common, f"extra_columns={extra}"),
    )
    project.dbt("run")
    assert db.rows("SELECT call_type, success FROM t ORDER BY decoded_input['value']") == [
        *[["call", True], ["delegate_call", False], ["call", True], ["call", False], ["call", True]]
    ]
    assert db.rows("SELECT DISTINCT from_address, decoded_output, output_error FROM t") == [
        [ALICE[2:], {"ok": "1"}, ""]
    ]
    assert db.rows("SELECT count(), countIf(success) FROM joined") == [[3, 3]]
    assert db.rows("SELECT from_address, call_type, success FROM c") == [[ALICE[2:], "call", False]]


def test_calls_without_a_transaction_index(db, project):
    for n, error in enumerate([None, "Reverted"]):
        columns = {"transaction_index": None}
        insert(db, "transactions", transaction(501, n, TOKEN, payment(n), **columns))
        root = trace(501, n, None, UNKNOWN, "", error=error, **columns)
        insert(db, "traces", root, trace(501, n, "0", TOKEN, payment(n), **columns))
    common = [REGISTRY, "start_blocktime='2025-05-01'"]
    project.add(
        c=calls(*common),
        t=calls(*common, "extra_columns='success', include_failed=true", source=TRACES),
    )
    project.dbt("run")
    assert values(db, "c", "decoded_input") == [0, 1]
    assert db.rows("SELECT success FROM t ORDER BY transaction_hash") == [[True], [False]]


def test_factory_children(db, project):
    add_abis(db, {FACTORY: "event Made(address child)"})
    row = {
        "factory_address": FACTORY,
        "factory_events_model": "made",
        "creation_event_name": "Made",
        "child_address_param": "child",
    }
    row |= {
        "child_contract_type": "It's",
        "child_abi_source_address": TOKEN,
        "protocol": "p",
        "start_blocktime": "2025-01-01",
    }
    insert(db, "contracts_factory_registry", row)
    insert(
        db,
        "logs",
        *(log(100, n, FACTORY, [topic("Made(address)")], word(UNKNOWN)) for n in range(2)),
    )
    project.add(
        made=f"{{{{ decode_logs({LOGS}, '{FACTORY}') }}}}",
        children="-- depends_on: {{ ref('made') }}\n{{ resolve_factory_children() }}",
        none="{{ resolve_factory_children(protocol='other') }}",
        child_logs=logs("contract_address_ref=ref('children')", 'contract_type_filter="It\'s"'),
    )
    project.dbt("run")
    assert db.rows("SELECT * FROM children") == [[UNKNOWN, "It's", TOKEN, 1, "2025-01-01", "Made"]]
    assert db.rows("SELECT * FROM none") == []
    assert values(db, "child_logs") == [4]
    db.run("TRUNCATE TABLE contracts_factory_registry")
    insert(db, "contracts_factory_registry", row | {"chain_id": 10})
    project.dbt("run", "--select", "children")
    assert db.rows("SELECT address, chain_id FROM children") == [[UNKNOWN, 10]]
    project.add(children="{{ resolve_factory_children() }}")
    assert "-- depends_on: {{ ref('made') }}" in project.dbt("run", "--select", "children").output


def test_declared_lower_case_uses_the_tables_order(db, project):
    other = "lower(hex(substring(SHA256(toString(number)), 1, 20)))"
    db.run(f"""CREATE TABLE raw_logs ENGINE = MergeTree ORDER BY address
        SETTINGS allow_nullable_key = 1, index_granularity = 256 AS
        SELECT l.* EXCEPT block_hash REPLACE (if(number = 0, address, {other}) AS address)
        FROM (SELECT * FROM logs WHERE version = 1 AND block_number = 101) AS l,
            numbers(200000) AS n""")
    project.add(m=logs(REGISTRY, "lower_case=true", source="source('execution', 'raw_logs')"))
    query = project.dbt("run").nodes["m"].node.compiled_code
    assert values(db, "m") == [1]
    assert reads_at_most(db, query, 50000)


@pytest.mark.usefixtures("self_hosted")
def test_fast_arrow_settings_reach_the_udf_and_nothing_else(db, project, tmp_path):
    codec = "getSetting('output_format_arrow_compression_method')"
    project.add(m=f"SELECT DISTINCT {codec} AS codec FROM ({logs(REGISTRY)})", n=logs(REGISTRY))
    query = project.dbt("run").nodes["n"].node.compiled_code
    assert db.value("SELECT codec FROM m") == db.value(f"SELECT {codec}") == "lz4_frame"

    tap = db.udfs / "tap.sh"
    tap.write_text(f'#!/bin/sh\ntee {tmp_path}/sent | {db.udfs}/evm-decode "$@"\n')
    tap.chmod(0o755)
    config = (db.udfs / "evm_decode_function.xml").read_text().replace("<name>_evm", "<name>tapped")
    (db.udfs / "tap_function.xml").write_text(config.replace(">evm-decode ", ">tap.sh "))
    db.run("SYSTEM RELOAD FUNCTIONS")
    tapped, count = re.subn(r"\b_evm_name_columns\(", "tapped_name_columns(", query)
    assert count == 1 and len(db.rows(tapped)) == 3
    db.run("SYSTEM RELOAD FUNCTIONS")
    # Compression would leave nothing of a run of zeros.
    assert word(ZERO).encode() in (tmp_path / "sent").read_bytes()


def test_a_dbt_unit_test_can_mock_the_inputs(db, project):
    project.add(m=f"SELECT decoded_input['to'] AS payee FROM ({calls(REGISTRY)})")
    mocked = [
        ("source('execution', 'transactions')", "transactions"),
        ("ref('contracts_registry')", "contracts_registry"),
        ("ref('function_signatures')", "function_signatures"),
    ]
    given = [
        {"input": name, "format": "sql", "rows": f"SELECT * FROM {project.database}.{table}"}
        for name, table in mocked
    ]
    test = {"name": "u", "model": "m", "given": given, "expect": {"rows": [{"payee": BOB}] * 3}}
    project.write("models/unit.yml", json.dumps({"unit_tests": [test]}))
    project.dbt("run")
    assert list(project.dbt("test").nodes) == ["u"]
