"""Later runs and month vars."""

import pytest
from models import LOGS, ONE, REGISTRY, TOKEN, TRACES, arrive, calls, incremental, logs, values

from chain import (
    insert,
    transfer,
    word,
)

MODELS = {
    "appended": incremental(logs(ONE)),
    "replaced": incremental(logs(ONE), "delete+insert", "unique_key='(block_number, log_index)'"),
    "overwritten": incremental(logs(ONE), "insert_overwrite"),
    "unmarked": incremental(logs(ONE, "incremental_column=none")),
    "renamed": incremental(
        f"SELECT block_number, block_timestamp, log_index, decoded_params FROM ({logs(REGISTRY)})"
    ),
    "rebuilt": logs(ONE),
}
CALLS = {"paid": incremental(calls(ONE)), "traced": incremental(calls(ONE, source=TRACES))}


@pytest.fixture
def db(three_months):
    return three_months


def assert_all_hold(ch, expected, names=MODELS | CALLS):
    found = {
        name: values(ch, name, "decoded_input" if name in CALLS else "decoded_params")
        for name in names
    }
    assert found == dict.fromkeys(names, expected)


def test_first_run_later_runs_and_a_hole(db, project):
    project.add(**MODELS, **CALLS)
    project.dbt("run")
    assert_all_hold(db, [101, 201, 301])
    arrive(db, 301, 302, 401)
    project.dbt("run")
    assert_all_hold(db, [101, 201, 301, 302, 401])

    for name in MODELS.keys() - {"rebuilt"} | CALLS.keys():
        db.run(f"ALTER TABLE {name} DROP PARTITION '2025-02-01'")
    arrive(db, 301, index=1)
    for _ in range(2):
        project.dbt("run", start_month="2025-02-01", end_month="2025-03-01")
        assert_all_hold(
            db, [101, 201, 301, 302, 401, 1301], MODELS.keys() - {"rebuilt"} | CALLS.keys()
        )
    assert values(db, "rebuilt") == [201, 301, 302, 1301]


def test_the_last_day_of_an_incremental_run(db, project, monkeypatch):
    project.add(m=MODELS["appended"])
    project.dbt("run", start_month="2025-01-01", end_month="2025-01-01")
    arrive(db, 202)
    monkeypatch.setenv("DBT_MB_INCREMENTAL_END_DATE", "2025-02-02")
    project.dbt("run", incremental_end_date="2025-02-01")
    assert values(db, "m") == [101, 201]
    project.dbt("run")
    assert values(db, "m") == [101, 201, 202]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Honolulu"])
def test_overwritten_partitions_in_another_time_zone(db, project, zone):
    local = f"toDateTime(block_timestamp, '{zone}') AS block_timestamp"
    db.run(f"CREATE VIEW raw_logs AS SELECT * REPLACE ({local}) FROM logs")
    for block, time in [(131, "01-31 23"), (200, "02-01 01"), (228, "02-28 23"), (300, "03-01 01")]:
        insert(db, "logs", transfer(block, 0, TOKEN, block, block_timestamp=f"2025-{time}:00:00"))
    source = "source('execution', 'raw_logs')"
    project.add(m=incremental(logs(ONE, source=source), "insert_overwrite"))
    for months in [{}, {}, {"start_month": "2025-02-01", "end_month": "2025-02-01"}]:
        project.dbt("run", **months)
        assert values(db, "m") == [101, 131, 200, 201, 228, 300, 301]


def test_partitions_that_span_months_are_not_overwritten(db, project):
    partitions = {
        "week": "toMonday(toDate(block_timestamp))",
        "year": "(event_name, dateTrunc('year', toDate(block_timestamp)))",
        "day": "(event_name, toYYYYMMDD(block_timestamp, 'Asia/Tokyo'))",
    }
    for name, partition in partitions.items():
        monthly = "'toStartOfMonth(block_timestamp)'"
        project.add(**{name: MODELS["overwritten"].replace(monthly, f'"{partition}"')})
    project.dbt("run")
    run = project.attempt("run")
    message = "needs partitions of a month or a day"
    assert {name for name, node in run.nodes.items() if message in node.message} == {"week", "year"}
    assert_all_hold(db, [101, 201, 301], partitions)


def test_reruns_whatever_the_key(db, project):
    unmarked = "incremental_column=none"
    by_path = "unique_key='(transaction_hash, trace_address)'"
    models = {
        "by_block": incremental(logs(ONE), "delete+insert", "unique_key='block_number'"),
        "traced": incremental(calls(ONE, unmarked, source=TRACES), "delete+insert", by_path),
        "by_hash": incremental(
            "SELECT block_timestamp, block_number, transaction_hash, decoded_params"
            f" FROM ({logs(ONE, unmarked)})"
        ),
    }
    project.add(**models)
    project.dbt("run")
    arrive(db, 201, index=1)
    for months in [{"start_month": "2025-02-01", "end_month": "2025-02-01"}, {}]:
        project.dbt("run", **months)
        assert_all_hold(db, [101, 201, 301, 1201], models)


def test_an_indexer_that_starts_to_write_upper_case(db, project):
    db.run("INSERT INTO logs SELECT l.* FROM logs AS l, numbers(1000) AS n")
    project.add(appended=MODELS["appended"], rebuilt=MODELS["rebuilt"])
    project.dbt("run")
    insert(db, "logs", transfer(401, 0, TOKEN, 401) | {"address": TOKEN[2:].upper()})
    project.dbt("run")
    assert_all_hold(db, [101, 201, 301, 401], ["appended", "rebuilt"])


def test_no_letter_case_is_guessed(db, project):
    source = "source('execution', 'raw_logs')"
    db.run("CREATE TABLE raw_logs ENGINE = TinyLog AS SELECT * FROM logs")
    declared = logs(ONE, "lower_case=true", source=source)
    project.add(viewed="{{ config(materialized='view') }}" + logs(ONE, source=source), m=declared)
    counts = {"source_table": source, "contract_address": TOKEN, "lower_case": True}
    project.add_tests(m=[{"evm_decode.raw_and_decoded_counts_agree": {"arguments": counts}}])
    project.dbt("run")
    insert(db, "logs", transfer(102, 0, TOKEN, 102) | {"address": TOKEN[2:].upper()})
    db.run("INSERT INTO raw_logs SELECT * FROM logs WHERE block_number = 102")
    assert values(db, "viewed") == [101, 102, 201, 301]
    # A declaration that is false loses the row, and the shipped test says so.
    assert [str(node.status) for node in project.attempt("test").nodes.values()] == ["fail"]


def test_each_chain_has_its_own_watermark(db, project):
    db.run("ALTER TABLE logs ADD COLUMN chain_id UInt64 DEFAULT 1")
    chained = logs(ONE, "extra_columns='chain_id'")
    models = {
        "told": incremental(chained),
        "untold": incremental(logs(ONE)),
        "overwritten": incremental(chained, "insert_overwrite"),
    }
    project.add(**models, one=incremental(logs(ONE, "chain_id=5")))
    counts = {"source_table": LOGS, "contract_address": TOKEN}
    project.add_tests(told=[{"evm_decode.raw_and_decoded_counts_agree": {"arguments": counts}}])

    def arrive_on(chain, block):
        row = transfer(block, 0, TOKEN, 1000 * chain + block, chain_id=chain)
        insert(db, "logs", row | {"transaction_hash": word(1000 * chain + block)})

    arrive_on(5, 101)
    project.dbt("run")
    arrive_on(5, 201)
    arrive_on(7, 102)
    project.dbt("test")
    project.dbt("run")
    assert_all_hold(db, [101, 201, 301, 5101, 5201, 7102], models)
    assert values(db, "one") == [5101, 5201]


def test_batches_and_samples_see_the_version(db, project):
    insert(db, "logs", *(transfer(101, 0, TOKEN, v, version=v) for v in (3, 9, 2, 8)))
    options = "event_time='block_timestamp', begin='2025-01-01', batch_size='month'"
    key = "unique_key='(block_number, log_index)'"
    project.add(batched=incremental(logs(ONE), "microbatch", f"{options}, {key}"), m=logs(ONE))
    project.dbt(
        "run", "-s", "batched", "--event-time-start", "2025-01-01", "--event-time-end", "2025-02-15"
    )
    project.dbt("run", "-s", "m", "--sample", '{"start": "2025-01-01", "end": "2025-02-15"}')
    assert_all_hold(db, [9, 201], ["batched", "m"])


def test_later_runs_on_any_kind_of_source(db, project):
    unmarked = logs(ONE, "incremental_column=none")
    models = {
        "of_ephemeral": incremental(logs(ONE, source="ref('ephemeral')")),
        "labelled": incremental(logs(ONE, "extra_columns='chain_id'")),
        "renaming": incremental(
            "SELECT block_number, block_timestamp, transaction_hash AS tx_hash, transaction_index,"
            f" log_index, decoded_params FROM ({unmarked})"
        ),
    }
    project.add(
        ephemeral=f"{{{{ config(materialized='ephemeral') }}}} SELECT * FROM {{{{ {LOGS} }}}}"
    )
    project.add(**models)
    project.dbt("run")
    arrive(db, 401)
    project.dbt("run", evm_decode_chain_id="1")
    assert_all_hold(db, [101, 201, 301, 401], models)
