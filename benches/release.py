"""The views beside those of another build, such as the last release, on two servers."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benches.models import REPLACING, create_logs, every_column, narrow_queries
from benches.timing import Case
from tests.support.clickhouse import BINARY, ClickHouse
from tests.support.tables import insert_file

REGISTRY = ["event_signatures", "function_signatures", "contracts_registry"]

# Any parameter that holds an address will do. One that a real factory logs comes first.
FACTORY = """SELECT contract_address AS factory_address, event_name AS creation_event_name,
        key AS child_address_param, 'Child' AS child_contract_type,
        'erc20' AS child_abi_source_address
    FROM decoded_logs ARRAY JOIN mapKeys(decoded_params) AS key
    WHERE length(decoded_params[key]) = 42 GROUP BY ALL
    ORDER BY event_name LIKE '%Created' AND key IN ('pair', 'pool') DESC, count(), 1, 2, 3
    LIMIT 1"""


@dataclass
class Build:
    name: str
    binary: Path
    server: ClickHouse

    def run(self, *arguments: object) -> str:
        command = [str(word) for word in (self.binary, *arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def create_views(self) -> None:
        """In the table's own form of addresses, which was once the default."""
        flags = ["--logs", "logs", "--hex-text=false", "--url", self.server.url]
        self.server.run(self.run("sql", "views", *flags))


def copy_rows(query: str, source: ClickHouse, table: str, target: ClickHouse) -> None:
    file = target.folder / "copied.native"
    file.write_bytes(source.post(query.encode(), default_format="Native")[0])
    insert_file(target, table, file, "Native")


def start_other(ours: ClickHouse, binary: Path, folder: Path) -> Build:
    """With that build's functions, and our logs and registry."""
    other = Build("the other build", binary, ClickHouse(folder, None))
    udfs = other.server.udfs
    other.run("install", "--config-dir", udfs, "--scripts-dir", udfs, "--wire", ours.wire)
    other.server.run("SYSTEM RELOAD FUNCTIONS")
    other.server.run(other.run("sql", "functions") + other.run("sql", "registry"))
    other.server.run(ours.value("SHOW CREATE TABLE logs_once"))
    for table in ["logs_once", *REGISTRY]:
        copy_rows(f"SELECT * FROM {table}", ours, table, other.server)
    return other


def paired(builds: list[Build], queries: dict[str, str], rows: int) -> list[Case]:
    cases = []
    for name, query in queries.items():
        theirs = Case(
            f"{name}, {builds[1].name}", every_column(query), rows, server=builds[1].server
        )
        cases += [theirs, Case(name, every_column(query), rows, theirs)]
    return cases


def release_cases(
    clickhouse: ClickHouse, binary: Path, rows: int, folder: Path
) -> Iterator[tuple[str, list[Case]]]:
    """Titles and cases. Each group replaces the table of the one before."""
    other = start_other(clickhouse, binary, folder / "other")
    builds = [Build("this build", BINARY, clickhouse), other]
    queries = narrow_queries(rows) | {"whole": "SELECT * FROM decoded_logs"}
    with other.server:
        for engine in ["MergeTree", REPLACING]:
            for build in builds:
                create_logs(build.server, rows, engine)
                build.create_views()
            yield f"{rows:,} logs in a {engine.partition('(')[0]}", paired(builds, queries, rows)

        for build in reversed(builds):
            copy_rows(FACTORY, clickhouse, "contracts_factory_registry", build.server)
            build.create_views()
        one_block = {"one block": queries["one block"]}
        yield "The same, with one factory", paired(builds, one_block, rows)

        for build in builds:
            build.server.run("SYSTEM START MERGES logs; OPTIMIZE TABLE logs FINAL")
            read = build.server.read_rows(queries["one block"])
            print(f"\nJust after a merge, {build.name} reads {read / rows:.2f} times the table")
        clickhouse.run("TRUNCATE TABLE contracts_factory_registry")
