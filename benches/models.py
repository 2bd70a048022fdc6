"""The views and the dbt model, beside scans of their table and other ways to decode it."""

import shutil
from pathlib import Path

from benches.dump import TOPICS, repeat
from benches.functions import TRANSFER_HASH
from benches.timing import Case
from tests.support.clickhouse import ClickHouse, evm_decode
from tests.support.dbt import Project

ARGUMENTS = """source_table=source('raw', 'logs'), incremental_column=none,
    contract_address_ref=source('raw', 'contracts_registry'), output_json_type=true"""
TEXTS = ["address", *TOPICS, "data"]
READ = f"""block_number, block_timestamp, transaction_hash, transaction_index, log_index,
    {", ".join(TEXTS)}"""
REPLACING = "ReplacingMergeTree(insert_version)"

LOGS_PER_BLOCK, FIRST_TIME, SECONDS_PER_BLOCK = 300, 1_700_000_000, 12

# What an expert writes for the sum of all transfers. It trusts the hex and the data's length.
HAND_WRITTEN = f"""SELECT sum(reinterpretAsUInt256(reverse(unhex(data)))) FROM logs FINAL
    WHERE topic0 = '{TRANSFER_HASH}' AND topic2 IS NOT NULL AND topic3 IS NULL"""


def every_column(query: str) -> str:
    return f"SELECT sum(ignore(*)) FROM ({query})"


def create_logs(clickhouse: ClickHouse, rows: int, engine: str) -> None:
    """`logs` in cryo-indexer's shape, with every hundredth row written again and not merged.
    Each copy of the dump has other transactions, and other wallets in its topics."""
    repeat(clickhouse, "repeated", "SELECT * FROM logs_once", rows)
    copy = f"toString(intDiv(n, {clickhouse.value('SELECT count() FROM logs_once')}))"
    values = {name: name for name in TEXTS} | {
        topic: f"""if(match(hex({topic}), '^0{{24}}0?[1-9A-F]'),
            left({topic}, 12) || left(SHA256({topic} || {copy}), 20), {topic})"""
        for topic in TOPICS[1:]
    }
    insert = f"""INSERT INTO logs
        SELECT intDiv(n, {LOGS_PER_BLOCK}) AS block, lower(hex(SHA256(toString(block)))),
            {FIRST_TIME} + {SECONDS_PER_BLOCK} * block, intDiv(n % {LOGS_PER_BLOCK}, 3),
            lower(hex(SHA256(toString(intDiv(n, 3))))), n % {LOGS_PER_BLOCK},
            {", ".join(f"nullIf(lower(hex({value})), '')" for value in values.values())}
        FROM repeated"""
    clickhouse.run(f"""
        CREATE OR REPLACE TABLE logs (
            block_number Nullable(UInt32), block_hash Nullable(String),
            block_timestamp DateTime64(0, 'UTC'), transaction_index Nullable(UInt32),
            transaction_hash Nullable(String), log_index Nullable(UInt32),
            {", ".join(f"{column} Nullable(String)" for column in TEXTS)},
            insert_version UInt64 MATERIALIZED toUnixTimestamp64Nano(now64(9))
        ) ENGINE = {engine} PARTITION BY toYYYYMM(block_timestamp)
        ORDER BY (block_number, transaction_index, log_index) SETTINGS allow_nullable_key = 1;
        {insert}; OPTIMIZE TABLE logs FINAL; SYSTEM STOP MERGES logs;
        {insert} WHERE n % 100 = 0; DROP TABLE repeated""")


def create_views(clickhouse: ClickHouse, *command: str, table: str = "logs") -> None:
    clickhouse.run(evm_decode("sql", *command, "--logs", table, "--url", clickhouse.url))


def compile_models(clickhouse: ClickHouse, folder: Path, cerebro: Path | None) -> dict[str, str]:
    """Our model's SQL, and that of dbt-cerebro's macro if there is a checkout of it."""
    project = Project(clickhouse, folder)
    project.write("models/ours.sql", f"{{{{ evm_decode.decode_logs({ARGUMENTS}) }}}}")
    if cerebro:
        project.write("models/theirs.sql", f"{{{{ decode_logs({ARGUMENTS}) }}}}")
        shutil.copytree(cerebro / "macros", folder / "macros")
    project.write("seeds/event_signatures.csv", "never_loaded\n")
    tables = "[{name: logs}, {name: contracts_registry}]"
    project.write(
        "models/raw.yml", f"sources: [{{name: raw, schema: {project.database}, tables: {tables}}}]"
    )
    project.dbt("deps")
    nodes = project.dbt("compile", "--select", "resource_type:model").nodes
    return {name: str(result.node.compiled_code) for name, result in nodes.items()}


def narrow_queries(rows: int) -> dict[str, str]:
    """Queries that want a few rows."""
    block = rows // LOGS_PER_BLOCK // 2
    time = FIRST_TIME + SECONDS_PER_BLOCK * block
    endings = {
        "one block": f"WHERE block_number = {block}",
        "two minutes": f"WHERE block_timestamp BETWEEN {time} AND {time + 120}",
        "LIMIT 10": "LIMIT 10",
    }
    return {name: f"SELECT * FROM decoded_logs {ending}" for name, ending in endings.items()}


def narrow_cases(rows: int) -> list[Case]:
    """Each against a plain scan of the whole table."""
    scan = Case("plain scan", every_column(f"SELECT {READ} FROM logs"), rows)
    queries = narrow_queries(rows).items()
    return [scan, *(Case(name, every_column(query), rows, scan) for name, query in queries)]


def whole(name: str, query: str, rows: int, against: Case | None) -> Case:
    count = f"SELECT countIf(event_name != '') FROM ({query})"
    return Case(name, every_column(query), rows, against, "name_columns", count)


def model_cases(
    clickhouse: ClickHouse, rows: int, folder: Path, cerebro: Path | None = None
) -> list[Case]:
    create_logs(clickhouse, rows, REPLACING)
    create_views(clickhouse, "views")
    create_views(clickhouse, "events", "token", "erc20")
    models = compile_models(clickhouse, folder / "dbt", cerebro)
    final = Case("FINAL scan", every_column(f"SELECT {READ} FROM logs FINAL"), rows)
    ours = whole("decode_logs model", models["ours"], rows, final)
    by_hand = Case("sum of transfers, by hand", HAND_WRITTEN, rows)
    return [
        final,
        whole("decoded_logs", "SELECT * FROM decoded_logs", rows, final),
        ours,
        *([whole("dbt-cerebro's model", models["theirs"], rows, ours)] if cerebro else []),
        *narrow_cases(rows),
        by_hand,
        Case("over a typed view", "SELECT sum(value) FROM token__transfer", rows, by_hand),
    ]
