"""Stored rows that stop being right: what a run mends, and what is left to a backfill."""

import pytest
from models import (
    LATE,
    LOGS,
    ONE,
    REGISTRY,
    TOKEN,
    TRACES,
    Models,
    arrive,
    calls,
    incremental,
    logs,
    values,
)

from chain import TRANSFER, add_abis, insert, payment, register, trace, transfer, word
from tests.support.clickhouse import evm_decode
from tests.support.tables import create_raw_tables

# No block of `three_months` is then among the recent ones, but the newest.
NEAR = {"evm_decode_lookback_blocks": "10"}
AGREES = {"evm_decode.raw_and_decoded_counts_agree": {"name": "agrees"}}
KEYED = "unique_key='(transaction_hash, log_index)'"


@pytest.fixture
def db(three_months):
    return three_months


def delete(ch, table, condition):
    ch.run(f"ALTER TABLE {table} DELETE WHERE {condition} SETTINGS mutations_sync = 1")


def test_recent_blocks_follow_the_source_whatever_the_model_keeps(db, project):
    newer = "WHERE block_number > (SELECT max(block_number) FROM {{ this }})"
    two = logs(ONE), logs(f"contract_address='{LATE}', abi='erc20'")
    models = {
        "appended": incremental(logs(ONE), options="pre_hook='SELECT 1', post_hook=['SELECT 2']"),
        "replaced": incremental(logs(ONE), "delete+insert", KEYED),
        "bare": incremental(
            f"SELECT block_number, block_timestamp, decoded_params, now64() FROM ({logs(ONE)})"
        ),
        "own_filter": incremental(
            f"SELECT * FROM ({logs(ONE)}) {{% if is_incremental() %}}{newer}{{% endif %}}"
        ),
        "two_calls": incremental(" UNION ALL ".join(two)),
    }
    project.add(**models)
    arrive(db, 302, 303, 305)
    project.dbt("run")
    # A row comes late. Block 303 is replaced, with an earlier time, and the chain ends at 304.
    arrive(db, 302, index=1)
    fork = {"block_hash": word(1), "block_timestamp": "2025-03-02 13:00:00", "version": 2}
    insert(db, "logs", transfer(303, 4, TOKEN, 7, **fork), transfer(304, 0, TOKEN, 8, **fork))
    delete(db, "logs", "block_number = 305")
    project.dbt("compile", **NEAR)
    assert values(db, "appended") == [101, 201, 301, 302, 303, 305]
    project.dbt("run", **NEAR)
    expected = [7, 8, 101, 201, 301, 302, 1302]
    assert {name: values(db, name) for name in models} == dict.fromkeys(models, expected)


def test_a_contract_gets_its_history_then_its_abi_and_then_leaves(db, project):
    project.add(
        m=incremental(logs(REGISTRY)),
        renamed=incremental(
            "SELECT block_number, block_timestamp, contract_address AS token, decoded_params"
            f" FROM ({logs(REGISTRY)})"
        ),
    )
    arrive(db, 101, 202, index=1, token=LATE)
    project.dbt("run", **NEAR)
    for change, expected in [
        (lambda: register(db, (LATE, "")), [0, 0, 101, 201, 301]),
        (lambda: add_abis(db, {LATE: TRANSFER}), [101, 201, 301, 1101, 1202]),
        (lambda: delete(db, "contracts_registry", f"address = '{TOKEN}'"), [1101, 1202]),
    ]:
        change()
        project.dbt("run", **NEAR)
        assert values(db, "m") == values(db, "renamed") == expected


def test_a_table_that_other_macros_built_is_taken_over(db, project):
    project.add(m=incremental(logs(REGISTRY)))
    arrive(db, 102, token=LATE)
    project.dbt("run")
    db.run("DROP TABLE _evm_model_runs")
    register(db, (LATE, "erc20"))
    arrive(db, 401)
    project.dbt("run", **NEAR)
    assert values(db, "m") == [101, 102, 201, 301, 401]


def test_a_run_that_fails_halfway_is_finished_by_the_next(db, project):
    stop = "WHERE NOT throwIf(block_number IN {{ this.schema }}.stop, 'interrupted')"
    project.add(m=incremental(f"SELECT * FROM ({logs(ONE)}) {stop}"))
    db.run("CREATE TABLE stop (block UInt32) ENGINE = Log")
    for new, expected in [(302, [101, 201, 301, 302]), (502, [101, 201, 301, 302, 401, 502])]:
        arrive(db, *{new, 401 if new > 401 else new})
        db.run(f"INSERT INTO stop VALUES ({new})")
        assert "interrupted" in project.attempt("run", **NEAR).output
        # As if its last block had been written first.
        insert(db, "m", {"block_number": new, "block_timestamp": "2025-03-02 00:00:00"})
        db.run("TRUNCATE stop")
        project.dbt("run", **NEAR)
        assert values(db, "m") == expected


def test_far_back_the_test_finds_and_a_backfill_mends(db, project):
    unmatched = "LEFT JOIN (SELECT toUInt32(0) AS block_number, 1 AS n) AS o USING block_number"
    select = f"SELECT * FROM ({logs(REGISTRY)}) AS l {unmatched}"
    project.add(m=incremental(select, options="query_settings={'join_use_nulls': 1}"))
    given = {"source_table": LOGS, "contract_address_ref": "ref('contracts_registry')"}
    agrees = {"evm_decode.raw_and_decoded_counts_agree": {"name": "agrees", "arguments": given}}
    project.add_tests(m=[agrees])
    arrive(db, 102, 103)
    project.dbt("run", **NEAR)
    assert project.failing_tests() == set()

    insert(db, "logs", transfer(201, 0, TOKEN, 7, version=2))
    assert project.failing_tests() == {"agrees"}
    delete(db, "logs", "block_number = 103")
    arrive(db, 101, index=1)
    output = project.backfill(start_month="2025-01-01", end_month="2025-01-01").output
    assert "m 2025-01: wrote 2 rows and removed 2" in output
    assert values(db, "m") == [101, 102, 201, 301, 1101]
    assert "m: wrote 1 rows and removed 1" in project.backfill().output
    assert values(db, "m") == [7, 101, 102, 301, 1101]
    assert project.failing_tests() == set()


def test_the_other_shipped_tests(db, project):
    project.add(m=logs(REGISTRY), listed="SELECT * FROM {{ ref('contracts_registry') }}")
    project.add_tests(
        listed=[{"evm_decode.every_contract_has_abi": {"name": "abi"}}],
        m=[{"evm_decode.undecoded_share_below": {"name": "share"}}, AGREES],
    )
    register(db, (LATE, ""))
    arrive(db, 102, token=LATE)
    project.dbt("run")
    assert project.failing_tests() == {"abi", "share"}


def test_a_backfill_fills_an_empty_table_by_name_and_survives_an_interruption(db, project):
    def model(columns):
        stop = "WHERE NOT throwIf(block_number IN {{ this.schema }}.stop, 'interrupted')"
        decoded = logs(ONE, source="ref('raw')")
        return incremental(
            f"SELECT {columns}, block_number, block_timestamp FROM ({decoded}) {stop}"
        )

    db.run("CREATE TABLE stop ENGINE = Log AS SELECT toUInt32(301) AS block")
    raw = f"{{{{ config(materialized='ephemeral') }}}} SELECT * FROM {{{{ {LOGS} }}}}"
    project.add(m=model("decoded_params, 7 AS mine"), raw=raw)
    assert "dbt run --empty --select m" in project.backfill().output
    project.dbt("run", "--empty")
    project.add(m=model("7 AS mine, decoded_params"))
    months = {"start_month": "2025-01-01", "end_month": "2025-04-01"}
    assert "interrupted" in project.backfill(**months).output
    assert values(db, "m") == [101, 201]
    db.run("TRUNCATE stop")
    for _ in range(2):
        assert project.backfill(**months).success
        assert values(db, "m") == [101, 201, 301]


def test_a_backfill_of_one_contract_sees_the_callers_that_failed(db, project):
    project.add(m=incremental(calls(ONE, source=TRACES)))
    insert(db, "traces", trace(201, 1, "0", TOKEN, payment(7)))
    project.dbt("run")
    insert(db, "traces", trace(201, 1, None, LATE, "", error="Reverted"))
    arrive(db, 401)
    assert values(db, "m", "decoded_input") == [7, 101, 201, 301]
    assert project.backfill(contract_address=TOKEN).success
    assert values(db, "m", "decoded_input") == [101, 201, 301]


def test_what_cannot_be_mended_fails_with_the_command(db, project):
    latest = (
        f"SELECT * FROM ({logs(REGISTRY)}) ORDER BY block_number DESC LIMIT 1 BY contract_address"
    )
    project.add(
        latest=incremental(latest, "delete+insert", "unique_key='contract_address'"),
        m=incremental(logs(ONE)),
    )
    project.dbt("run", **NEAR)
    insert(db, "logs", transfer(301, 0, TOKEN, 7, version=2))
    assert "dbt run --full-refresh --select latest" in project.attempt("run", **NEAR).output
    db.run("TRUNCATE logs")
    assert "now ends far before that" in project.attempt("run", "-s", "m", **NEAR).output
    assert (values(db, "latest"), values(db, "m")) == ([301], [7, 101, 201])


def test_a_subquery_of_the_newest_rows_loses_no_older_one(db, project):
    newest = "'block_number >= (SELECT max(block_number) FROM ' ~ this ~ ')'"
    source = f"'SELECT * FROM ' ~ {LOGS} ~ ' WHERE ' ~ ({newest} if is_incremental() else '1')"
    project.add(m=incremental(logs(ONE, "incremental_column=none", source=source)))
    for block in (301, 302, 303):
        arrive(db, block, index=1)
        project.dbt("run")
    assert values(db, "m") == [101, 201, 301, 1301, 1302, 1303]


def test_a_profile_cannot_cut_a_run_short(start_server, tmp_path):
    ch = start_server()
    create_raw_tables(ch)
    ch.run(evm_decode("sql", "registry"))
    insert(ch, "logs", *(transfer(101, n, TOKEN, n) for n in range(3)))
    lax = {"read_overflow_mode": "break", "max_rows_to_read": 20000, "max_block_size": 1000}
    project = Models(ch, tmp_path, "native", custom_settings=lax)
    remembers = "settings={'non_replicated_deduplication_window': 100}"
    project.add(m=incremental(logs(ONE, "abi='erc20'"), options=remembers))
    for version, value in enumerate([0, 7, 0, 7], 2):
        insert(ch, "logs", transfer(101, 0, TOKEN, value, version=version))
        project.dbt("run")
        assert values(ch, "m") == sorted([value, 1, 2])
    ch.run("""INSERT INTO logs SELECT l.* REPLACE (200 + number AS block_number)
        FROM logs AS l, numbers(9000) AS n""")
    assert "Limit for rows" in project.attempt("run").output
