"""The view and the dbt model beside the same dedup and joins without decoding."""

import re
from pathlib import Path

from benches.dump import TOPICS, repeat
from benches.timing import Case
from sandbox.clickhouse import ClickHouse, evm_decode, statements
from sandbox.dbt import Project
from sandbox.tables import create_raw_tables

MODEL = """{{ evm_decode.decode_logs(source_table=source('raw', 'logs'),
    contract_address_ref=source('raw', 'contracts_registry'), output_json_type=true) }}"""

# Needs every input of the decoder, and makes nothing of them.
INSPECTION = re.compile(r"_?evm_inspect_log\(_evm_topics\(.*?, _evm_abi\)")
LENGTHS = " + ".join(f"ifNull(length({column}), 0)" for column in [*TOPICS, "data", "_evm_abi"])
STAND_IN = f"(toString({LENGTHS}), '', CAST(map(), 'Map(String, String)'), emptyArrayString(), '')"


def without_decoding(sql: str) -> str:
    changed, count = INSPECTION.subn(STAND_IN, sql)
    assert count, "the SQL no longer calls the decoder as this benchmark expects"
    return changed


def compile_model(clickhouse: ClickHouse, folder: Path) -> str:
    project = Project(clickhouse, folder)
    project.write("models/decoded.sql", MODEL)
    project.write("seeds/event_signatures.csv", "never_loaded\n")
    tables = "[{name: logs}, {name: contracts_registry}]"
    project.write(
        "models/raw.yml", f"sources: [{{name: raw, schema: {project.database}, tables: {tables}}}]"
    )
    project.dbt("deps")
    return str(project.dbt("compile", "--select", "decoded").nodes["decoded"].node.compiled_code)


def model_cases(clickhouse: ClickHouse, rows: int, folder: Path) -> list[Case]:
    create_raw_tables(clickhouse)
    repeat(clickhouse, "repeated", "SELECT * FROM logs_once", rows)
    columns = ["address", *TOPICS, "data"]
    clickhouse.run(f"""
        INSERT INTO logs (block_number, block_timestamp, transaction_index, transaction_hash,
            log_index, {", ".join(columns)})
        SELECT intDiv(n, 300) AS block, 1700000000 + 12 * block, intDiv(n % 300, 3),
            lower(hex(SHA256(toString(intDiv(n, 3))))), n % 300,
            {", ".join(f"nullIf(lower(hex({column})), '')" for column in columns)}
        FROM repeated;
        DROP TABLE repeated; OPTIMIZE TABLE logs FINAL""")
    views = evm_decode("sql", "views", "--logs", "logs")
    clickhouse.run(views)
    view = next(text for text in statements(views) if "`decoded_logs` AS" in text)
    clickhouse.run(without_decoding(view).replace("`decoded_logs`", "joined_logs"))
    read = "SELECT sum(notEmpty(decoded_params) + ignore(*)) FROM"
    count = "SELECT countIf(event_name != '') FROM"
    joins = Case("view without decoding", f"{read} joined_logs", rows)
    query = f"{read} decoded_logs"
    cases = [joins, Case("decoded_logs", query, rows, joins, "inspect", f"{count} decoded_logs")]

    model = compile_model(clickhouse, folder / "dbt")
    build = "CREATE OR REPLACE TABLE built ENGINE = MergeTree ORDER BY tuple() AS SELECT * FROM"
    for name, prefix in [("query", read), ("table", build)]:
        bare = Case(f"{name} without decoding", f"{prefix} ({without_decoding(model)})", rows)
        title, query = f"decode_logs model, as a {name}", f"{prefix} ({model})"
        cases += [bare, Case(title, query, rows, bare, "inspect", f"{count} ({model})")]
    return cases
