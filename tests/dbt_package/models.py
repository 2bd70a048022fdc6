"""Writes the text of dbt models, and the raw rows for them."""

import json
import shutil

from chain import address, insert, payment, trace, transaction, transfer
from tests.support.dbt import PACKAGE, Project

TOKEN, LATE = map(address, range(2))
ONE = f"contract_address='{TOKEN}'"
LOGS, TRANSACTIONS, TRACES = (
    f"source('execution', '{n}')" for n in ("logs", "transactions", "traces")
)
REGISTRY = "contract_address_ref=ref('contracts_registry')"


TABLES = ["logs", "transactions", "traces", "raw_logs", "raw_traces"]
SEEDS = [
    "event_signatures",
    "function_signatures",
    "contracts_registry",
    "contracts_factory_registry",
]


class Models(Project):
    """Has the wrapper macros, and reads the registry's tables where a user would have seeds."""

    def __init__(self, ch, folder, *driver, **output):
        super().__init__(ch, folder, *driver, **output)
        config = {
            "name": "user",
            "profile": "evm_decode_example",
            "models": {"+materialized": "table"},
        }
        self.write("dbt_project.yml", json.dumps(config))
        source = {
            "name": "execution",
            "schema": self.database,
            "tables": [{"name": n, "config": {"event_time": "block_timestamp"}} for n in TABLES],
        }
        self.write("models/sources.yml", json.dumps({"sources": [source]}))
        for seed in SEEDS:
            # It is never loaded: it only lets ref find the table of that name.
            self.write(f"seeds/{seed}.csv", "unused\n")
        shutil.copytree(PACKAGE / "wrappers", folder / "macros")
        (folder / "dbt_packages").mkdir()
        (folder / "dbt_packages" / "evm_decode").symlink_to(PACKAGE)

    def add(self, **models):
        for name, sql in models.items():
            self.write(f"models/{name}.sql", sql)

    def backfill(self, name="m", **arguments):
        arguments = json.dumps({"model_name": name, **arguments})
        return self.attempt("run-operation", "evm_decode.backfill", "--args", arguments)

    def failing_tests(self):
        run = self.attempt("test")
        statuses = {name: str(node.status) for name, node in run.nodes.items()}
        assert statuses and "error" not in statuses.values(), run.output
        return {name for name, status in statuses.items() if status == "fail"}

    def add_tests(self, **tests):
        models = [{"name": name, "data_tests": listed} for name, listed in tests.items()]
        self.write("models/tests.yml", json.dumps({"models": models}))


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


def arrive(ch, *blocks, index=0, token=TOKEN):
    """A log, a transaction and a trace in each block, whose amount is the block's number."""
    for block in blocks:
        value = block + 1000 * index
        insert(ch, "logs", transfer(block, index, token, value))
        insert(ch, "transactions", transaction(block, index, token, payment(value)))
        insert(ch, "traces", trace(block, index, None, token, payment(value)))
