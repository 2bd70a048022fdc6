"""Models over a scan of a real node, through reorgs and new contracts."""

import json
from datetime import date
from random import Random

import pytest
from models import Models, incremental, logs

from chain import column, register
from scan.nodes import FINALITY, STRANGER, TOKENS, Anvil

pytestmark = pytest.mark.usefixtures("real_server")

DECODED = logs(
    "contract_address_ref=source('scanned', 'contracts_registry')",
    source="source('scanned', 'logs')",
)
BATCHES = f"event_time='block_timestamp', batch_size='year', begin='{date.today()}'"
MODELS = {
    "appended": incremental(DECODED),
    "replaced": incremental(DECODED, "delete+insert", "unique_key='(block_number, log_index)'"),
    "legacy": incremental(DECODED, "legacy", "unique_key='transaction_hash'"),
    "overwritten": incremental(DECODED, "insert_overwrite"),
    "batched": incremental(
        DECODED, "microbatch", f"unique_key='block_number', lookback=0, {BATCHES}"
    ),
}
ROWS = "SELECT block_number, log_index, decoded_params['value'] FROM {} ORDER BY ALL"


@pytest.fixture
def anvil():
    with Anvil.start() as node:
        yield node


@pytest.fixture
def scan(ch, cli, anvil, tmp_path):
    def run(addresses, *options):
        rows = "".join(f"{address},erc20\n" for address in addresses)
        (tmp_path / "contracts_registry.csv").write_text(f"address,abi_source_address\n{rows}")
        done = cli("scan", "--url", ch.url, "--rpc", anvil.url, "--confirmations", 0, *options)
        assert done.returncode == 0, done.stderr

    return run


def project_of(ch, folder, driver, **models):
    project = Models(ch, folder / "dbt", driver)
    tables = [{"name": "logs", "config": {"event_time": "block_timestamp"}}]
    tables += [{"name": "contracts_registry"}, {"name": "stored"}]
    source = {"name": "scanned", "schema": ch.database, "tables": tables}
    project.write("models/sources.yml", json.dumps({"sources": [source]}))
    project.add(**models)
    return project


def on_chain(anvil, addresses, last=None):
    return sorted(
        [int(log["blockNumber"], 16), int(log["logIndex"], 16), str(int(log["data"], 16))]
        for log in anvil.logs(addresses, last=last)
    )


def test_each_strategy_holds_what_a_full_refresh_gives(ch, anvil, scan, tmp_path):
    random, listed, waiting = Random(3), TOKENS[:1], [*TOKENS[1:], STRANGER]
    project = project_of(ch, tmp_path, "native", **MODELS)
    # So few that the history of a new contract lies before them.
    near = {"evm_decode_lookback_blocks": "2"}

    def assert_right():
        final = anvil.head - FINALITY
        expected = dict.fromkeys(MODELS, on_chain(anvil, listed))
        expected["appended"] = on_chain(anvil, listed, final)
        assert {name: ch.rows(ROWS.format(name)) for name in MODELS} == expected

    anvil.grow(random, 30)
    for turn in range(4):
        if turn:
            anvil.reorg(random, random.randint(4, FINALITY - 1))
            anvil.grow(random, random.randint(0, 6))
        if turn % 2:
            listed = [*listed, waiting.pop(0)]
        scan(listed)
        project.dbt("run", **near)
        assert_right()
    project.dbt("run", "--full-refresh")
    assert_right()


def test_history_that_the_scan_reads_after_the_contract_is_listed(ch, anvil, scan, tmp_path):
    anvil.grow(Random(4), 40)
    project = project_of(ch, tmp_path, "http", m=MODELS["replaced"])
    scan(TOKENS[:1])
    register(ch, (TOKENS[1], "erc20"))
    project.dbt("run", evm_decode_lookback_blocks="2")
    scan(TOKENS[:2])
    project.dbt("run", evm_decode_lookback_blocks="2")
    assert ch.rows(ROWS.format("m")) == on_chain(anvil, TOKENS[:2])


def test_replaced_blocks_stay_out_through_any_source(ch, anvil, scan, tmp_path):
    random = Random(5)
    anvil.grow(random, 20)
    scan(TOKENS, "--into", "stored")
    anvil.reorg(random, 7)
    scan(TOKENS, "--into", "stored")
    expected = on_chain(anvil, TOKENS)
    assert column(ch, "SELECT count() FROM logs FINAL") > [len(expected)]
    whole = "SELECT * FROM {{ source('scanned', 'logs') }}"
    every = "abi='erc20', all_addresses=true"
    models = {
        "of_subquery": logs(every, source="'SELECT * FROM ' ~ source('scanned', 'logs')"),
        "of_ephemeral": logs(every, source="ref('inlined')"),
        "of_view": logs(every, source="ref('viewed')"),
        "of_stored": "SELECT * FROM {{ source('scanned', 'stored') }}",
    }
    project = project_of(ch, tmp_path, "http", **models)
    project.add(
        inlined="{{ config(materialized='ephemeral') }}" + whole,
        viewed="{{ config(materialized='view') }}" + whole,
    )
    project.dbt("run")
    assert {name: ch.rows(ROWS.format(name)) for name in models} == dict.fromkeys(models, expected)
