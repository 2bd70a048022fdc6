"""A wrong argument stops the model, and says what to do."""

import pytest
from models import REGISTRY, calls, incremental, logs

from chain import TRANSFER, add_abis, address, insert
from tests.support.clickhouse import evm_decode

ONE = f"contract_address='{address(0)}'"
BATCHES = "event_time='block_timestamp', begin='2025-01-01', batch_size='year'"


@pytest.mark.parametrize(
    ("model", "variables", "message"),
    [
        (logs(), {}, "name the contracts with contract_address"),
        (logs("contract_address='0x12'"), {}, "40 hex digits, but got '0x12'"),
        (logs(ONE, "contract_adress=1"), {}, "unknown argument contract_adress"),
        (logs(ONE, "start_blocktime='01/02/2025'"), {}, "must be a date such as"),
        (logs(ONE, "contract_type_filter='Pool'"), {}, "pass contract_address_ref too"),
        (logs(REGISTRY, "contract_type_filter='Pol'"), {}, "the types are: Pool"),
        (logs(ONE, "columns={'data': 'body'}"), {}, "has no column body"),
        (logs(ONE, "event_name_filter=['Tranfser']"), {}, "but the events are: Transfer"),
        (logs(ONE, "abi='Transfer'"), {}, "bad_abi: the ABI cannot be read"),
        (logs("all_addresses=true"), {}, "pass abi or abi_source_address"),
        (calls(REGISTRY, "extra_columns=['decoded_output']"), {}, "transactions offer: warnings"),
        ("{{ decode_calls(contract_address=[]) }}", {}, "pass the raw table as tx_table"),
        ("{{ config(materialized='materialized_view') }}" + logs(ONE), {}, "sync --into NAME"),
        (incremental(logs(ONE), "microbatch", BATCHES), {}, "Set unique_key='block_number'"),
        (incremental(logs(ONE)), {"start_month": "2025-01-01"}, "go together"),
        (logs(ONE), {"start_month": "2025-02-01", "end_month": "2025-01-01"}, "is after end_month"),
    ],
)
def test_wrong_arguments(warehouse, project, model, variables, message):
    add_abis(warehouse, {address(0): TRANSFER})
    insert(warehouse, "contracts_registry", {"address": address(0), "contract_type": "Pool"})
    project.add(m=model)
    run = project.attempt("run", **variables)
    assert not run.success
    assert message in run.output


def test_functions_that_are_not_installed(warehouse, project):
    project.add(m=logs(ONE))
    warehouse.run("DROP FUNCTION evm_inspect_call")
    try:
        run = project.attempt("run")
    finally:
        warehouse.run(evm_decode("sql", "functions"))
    assert "not installed. Run `evm-decode sql functions | clickhouse client`" in run.output
