"""Writes the text of dbt models."""

LOGS, TRANSACTIONS, TRACES = (
    f"source('execution', '{n}')" for n in ("logs", "transactions", "traces")
)
REGISTRY = "contract_address_ref=ref('contracts_registry')"


def logs(*arguments, source=LOGS):
    return call_of("decode_logs", f"source_table={source}", *arguments)


def calls(*arguments, source=TRANSACTIONS):
    return call_of("decode_calls", f"tx_table={source}", *arguments)


def call_of(macro, *arguments):
    return f"{{{{ {macro}(output_json_type=true, {', '.join(arguments)}) }}}}"


def incremental(select, strategy="append", options=""):
    return f"""{{{{ config(materialized='incremental', incremental_strategy='{strategy}',
        partition_by='toStartOfMonth(block_timestamp)', {options}) }}}}\n{select}"""


def values(ch, table, params="decoded_params"):
    """The decoded amounts, in order; 0 for a row that is not decoded."""
    return [
        row[0]
        for row in ch.rows(
            f"SELECT toUInt32(ifNull({params}['value'], '0')) AS v FROM {table} ORDER BY v"
        )
    ]
