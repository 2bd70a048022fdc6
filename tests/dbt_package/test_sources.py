"""The macros look at their tables as the commands do, and give the same rows."""

import json

from models import LOGS, REGISTRY, TRACES, calls, incremental, logs, values

from chain import (
    PAY,
    TABLE_CASES,
    TRANSFER,
    add_abis,
    address,
    column,
    create,
    insert,
    payment,
    register,
    set_up_case,
    trace,
    transfer,
)

TOKEN, LATE = map(address, range(2))


def test_table_cases(warehouse, project):
    """Each has a database for its raw tables and its contracts. They share their ABIs."""
    ch, sources, expected = warehouse, [], {}
    for number, case in enumerate(TABLE_CASES):
        database = f"{project.database}_{number}"
        ch.run(f"CREATE DATABASE {database}; USE {database}")
        is_traces = "--traces" in set_up_case(ch, case)
        for table in ("event_signatures", "contracts_factory_registry", "abi_versions"):
            ch.run(f"INSERT INTO {project.database}.{table} SELECT * FROM {table}")
        tables = [{"name": name} for name in ("logs", "traces", "contracts_registry")]
        sources.append({"name": database, "schema": database, "tables": tables})
        table = "traces" if is_traces else "logs"
        contracts = f"contract_address_ref=source('{database}', 'contracts_registry')"
        if "struct" in case["id"]:
            made = logs(f"contract_address='0x{'b2' * 20}'", source=f"source('{database}', 'logs')")
            listed = "{{ resolve_factory_children() }} UNION ALL SELECT * REPLACE"
            listed += f" ('0x{'b2' * 20}' AS address) FROM ({{{{ resolve_factory_children() }}}})"
            project.add(made=made, listed="-- depends_on: {{ ref('made') }}\n" + listed)
            contracts = "contract_address_ref=ref('listed')"
        elif "upgrade" in case["id"]:
            contracts = f"contract_address='0x{'a1' * 20}'"
        source = f"source('{database}', '{table}')"
        model = (
            calls(contracts, "extra_columns='success'", source=source)
            if is_traces
            else logs(contracts, source=source)
        )
        project.add(**{f"case_{number}": model})
        rows = f"(SELECT * FROM case_{number} WHERE {'success' if is_traces else 1})"
        expected[case["query"].replace(f"decoded_{table}", rows)] = case["expected"]
    ch.run(f"""USE {project.database};
        ALTER TABLE contracts_factory_registry UPDATE factory_events_model = 'made' WHERE 1
        SETTINGS mutations_sync = 1""")
    project.write("models/cases.yml", json.dumps({"sources": sources}))
    project.dbt("run")
    assert {query: sorted(v or "" for v in column(ch, query)) for query in expected} == expected


def test_final_a_table_without_times_and_typed_columns(warehouse, project, url):
    ch = warehouse
    add_abis(ch, {TOKEN: f"{TRANSFER}\n{PAY}"})
    register(ch, (TOKEN, ""))
    insert(ch, "logs", transfer(101, 0, TOKEN, 1), transfer(102, 0, TOKEN, 2**200))
    insert(ch, "traces", trace(101, 0, "0", TOKEN, payment(3)))
    ch.run("""CREATE TABLE raw_logs ENGINE = ReplacingMergeTree(version)
        ORDER BY (block_number, transaction_index, log_index) SETTINGS allow_nullable_key = 1
        AS SELECT * EXCEPT block_timestamp FROM logs WHERE block_number = 101""")
    typed = "{{{{ evm_decode.decode_typed({}, abi='erc20', {}, decimal_columns=true) }}}}"
    project.add(
        timeless=incremental(logs(REGISTRY, source="source('execution', 'raw_logs')")).replace(
            "toStartOfMonth(block_timestamp)", "tuple()"
        ),
        transfers=incremental(typed.format(LOGS, f"event='Transfer', {REGISTRY}")).replace(
            "toStartOfMonth(block_timestamp)", "address"
        ),
        paid=typed.format(TRACES, "function='transfer(address, uint256)'"),
    )
    project.dbt("run")
    assert column(ch, "SELECT block_timestamp FROM timeless") == [None]
    insert(ch, "logs", transfer(103, 0, TOKEN, 4))
    ch.run(
        "INSERT INTO raw_logs SELECT * EXCEPT block_timestamp FROM logs WHERE block_number != 102"
    )
    project.dbt("run")
    assert values(ch, "timeless") == [1, 4]
    options = ["--logs", "logs", "--traces", "traces", "--decimal-columns", "--url", url]
    create(ch, "events", "t", "erc20", *options, only="t__transfer(_trace)?")
    for model, view, count in [("transfers", "t__transfer", 3), ("paid", "t__transfer_trace", 1)]:
        found, wanted = (
            ch.text(f"SELECT * FROM {t} ORDER BY 1", "TSVWithNamesAndTypes") for t in (model, view)
        )
        assert (found, found.count("\n") - 2) == (wanted, count)


def test_a_typed_model_drops_what_a_new_version_indexes_otherwise(warehouse, project):
    ch = warehouse
    moved = "event Transfer(address indexed from, address to, uint256 indexed value)"
    add_abis(ch, {LATE: moved})
    insert(ch, "logs", *(transfer(block, 0, TOKEN, block) for block in (101, 102, 1201)))
    typed = f"{{{{ evm_decode.decode_typed({LOGS}, 'erc20', 'Transfer') }}}}"
    project.add(m=incremental(typed).replace("toStartOfMonth(block_timestamp)", "tuple()"))
    project.dbt("run")
    assert column(ch, "SELECT value FROM m ORDER BY 1") == [101, 102, 1201]
    version = {"address": TOKEN, "abi_source_address": LATE, "from_block": 102, "to_block": 102}
    insert(ch, "abi_versions", version)
    project.dbt("run")
    assert column(ch, "SELECT value FROM m ORDER BY 1") == [101, 1201]


def test_undated_rows_milliseconds_and_typed_partitions(warehouse, project):
    ch = warehouse
    register(ch, (TOKEN, "erc20"))
    insert(ch, "logs", transfer(101, 0, TOKEN, 1))
    ch.run("""CREATE VIEW raw_logs AS
        SELECT * REPLACE (toInt64(block_timestamp) * 1000 AS block_timestamp) FROM logs""")
    typed = f"evm_decode.decode_typed({LOGS}, 'erc20', 'Transfer', extra_columns='block_time')"
    project.add(
        plain=incremental(logs(REGISTRY)),
        millis=incremental(logs(REGISTRY, source="source('execution', 'raw_logs')")).replace(
            "toStartOfMonth(block_timestamp)", "tuple()"
        ),
        typed=incremental(f"{{{{ {typed} }}}}", "insert_overwrite").replace(
            "(block_timestamp)", "(block_time)"
        ),
    )
    project.dbt("run")
    insert(ch, "logs", transfer(102, 0, TOKEN, 2, block_timestamp=0), transfer(103, 0, TOKEN, 3))
    project.dbt("run", "--select", "plain", "typed")
    project.dbt("run", "--select", "millis", start_month="2025-01-01", end_month="2025-01-01")
    assert (values(ch, "plain"), values(ch, "millis")) == ([1, 2, 3], [1, 3])
    assert column(ch, "SELECT value FROM typed ORDER BY 1") == [1, 2, 3]
