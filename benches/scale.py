"""How the views fare on more rows and more contracts. A query that needs over 1 GB fails."""

from collections.abc import Iterator

from benches.models import REPLACING, create_logs, create_views, every_column, narrow_cases
from benches.timing import Case
from tests.support.clickhouse import ClickHouse

WITHIN_1_GB = "SETTINGS max_memory_usage = 1000000000"
MORE_CONTRACTS = 500_000


def whole(name: str, view: str, rows: int, against: Case | None = None) -> Case:
    return Case(name, f"{every_column(f'SELECT * FROM {view}')} {WITHIN_1_GB}", rows, against)


def scale_cases(clickhouse: ClickHouse, rows: int) -> Iterator[tuple[str, list[Case]]]:
    """Titles and cases. Each group replaces the table of the one before."""
    for engine, times in [(REPLACING, 10), ("MergeTree", 1), ("MergeTree", 5)]:
        create_logs(clickhouse, times * rows, engine)
        create_views(clickhouse, "views")
        scan, *narrow = narrow_cases(times * rows)
        cases = [scan, *narrow, whole("decoded_logs", "decoded_logs", times * rows, scan)]
        yield f"{times * rows:,} logs in a {engine.partition('(')[0]}", cases

    few = rows * 36 // 100
    create_logs(clickhouse, few, REPLACING)
    create_views(clickhouse, "views")
    # A second database sees the same logs, through a registry that has grown.
    database = clickhouse.value("SELECT currentDatabase()")
    clickhouse.run("CREATE DATABASE crowded; USE crowded")
    for table in (
        "event_signatures",
        "function_signatures",
        "contracts_registry",
        "contracts_factory_registry",
    ):
        clickhouse.run(f"CREATE TABLE {table} AS {database}.{table}")
        clickhouse.run(f"INSERT INTO {table} SELECT * FROM {database}.{table}")
    clickhouse.run(f"""INSERT INTO contracts_registry (address, abi_source_address)
        SELECT concat('0x', lower(hex(left(SHA256(toString(number)), 20)))),
            (SELECT topK(1)(contract_address)[1] FROM event_signatures)
        FROM numbers({MORE_CONTRACTS})""")
    create_views(clickhouse, "views", table=f"{database}.logs")
    clickhouse.run(f"USE {database}")
    usual = whole("decoded_logs", "decoded_logs", few)
    crowded = whole(f"with {MORE_CONTRACTS:,} more contracts", "crowded.decoded_logs", few, usual)
    yield f"{few:,} logs", [usual, crowded]
