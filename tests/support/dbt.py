"""Runs real dbt in this process, against a local ClickHouse."""

import contextlib
import io
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["DO_NOT_TRACK"] = "1"

from dbt.cli.main import dbtRunner  # noqa: E402
from dbt_common.tests import enable_test_caching  # noqa: E402

from tests.support.clickhouse import ROOT, ClickHouse  # noqa: E402

PACKAGE = ROOT / "sql" / "dbt"

# dbt then parses each macro's text once for the process, and not once for each project.
enable_test_caching()


@dataclass
class Run:
    success: bool
    output: str
    nodes: dict[str, Any]


class Project:
    """A dbt project that installs the package by its path, and builds in the current database."""

    def __init__(
        self, clickhouse: ClickHouse, folder: Path, driver: str = "http", **output: object
    ) -> None:
        """`output` goes into the profile."""
        self.clickhouse = clickhouse
        self.folder = folder
        self.database = clickhouse.database
        port = clickhouse.port if driver == "http" else clickhouse.tcp_port
        server = {"type": "clickhouse", "driver": driver, "host": "127.0.0.1", "port": port}
        output = {**server, "schema": self.database, "use_lw_deletes": True, **output}
        profile = {"target": "local", "outputs": {"local": output}}
        self.write("profiles.yml", json.dumps({"evm_decode_example": profile}))
        self.write("packages.yml", json.dumps({"packages": [{"local": str(PACKAGE)}]}))
        if not (folder / "dbt_project.yml").exists():
            project = {"name": "sandbox", "profile": "evm_decode_example"}
            self.write("dbt_project.yml", json.dumps(project))

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def attempt(self, *args: str, **variables: str) -> Run:
        command = [*args, "--project-dir", str(self.folder), "--profiles-dir", str(self.folder)]
        command += ["--no-use-colors", "--vars", json.dumps(variables)]
        with (
            contextlib.redirect_stdout(io.StringIO()) as output,
            contextlib.chdir(self.folder),
        ):
            outcome = dbtRunner().invoke(command)
        results = getattr(outcome.result, "results", [])
        nodes = {result.node.name: result for result in results if hasattr(result, "node")}
        return Run(outcome.success, f"{output.getvalue()}\n{outcome.exception or ''}", nodes)

    def dbt(self, *args: str, **variables: str) -> Run:
        run = self.attempt(*args, **variables)
        if not run.success:
            raise RuntimeError(f"dbt {' '.join(args)} failed:\n{run.output}")
        return run
