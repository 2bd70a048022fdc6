"""Plays the cases of `tests/cases` that have steps.

A case's `data` has `files`, `node` (see `tests.support.node`) and `steps`, in order:

    {"run": [ARG...]}  The program must exit 0. {rpc}, {url} and {db} are filled in, and so is
                       {rpc2}, the node of another chain, whose state is the node's `second`.
        "rows", "keys"     Those keys of its JSON lines must equal the rows.
        "pipe"             Its output is run as SQL.
        "or_says"          The case also passes if it fails with a message that matches.
        "may_fail"         The steps go on whatever the exit code.
    {"sql": TEXT}      With "rows", the result's cells, as text, must equal them.
    {"node": {...}}    Changes the node.
    {"files": {...}}   Writes files.
"""

import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from tests.support.clickhouse import BINARY, ROOT, ClickHouse
from tests.support.node import Json, Node


def each_case(name: str) -> Callable[..., Any]:
    """Gives a test the parameter `case`, for each line of `tests/cases/NAME.jsonl`."""
    lines = (ROOT / "tests" / "cases" / f"{name}.jsonl").read_text(encoding="utf-8").split("\n")
    cases = [json.loads(line) for line in lines if line.strip()]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def play(case: Json, clickhouse: ClickHouse, folder: Path) -> None:
    data = case["data"]
    with Node(data.get("node", {})) as node, Node({}) as second:
        values = {"{rpc}": node.url, "{rpc2}": second.url}
        values |= {"{url}": clickhouse.origin, "{db}": clickhouse.database}
        for step in [{"files": data.get("files", {})}, *data["steps"]]:
            for name, text in step.get("files", {}).items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
            node.state.update(step.get("node", {}))
            second.state = node.state.get("second", {})
            got: list[list[Any]] | None = None
            if "sql" in step:
                lines = clickhouse.text(step["sql"], "TSVRaw").splitlines()
                got = [line.split("\t") for line in lines]
            if "run" in step:
                done = _run([values.get(word, word) for word in step["run"]], folder)
                excuse = step.get("or_says")
                if done.returncode and excuse and re.search(excuse, done.stderr, re.IGNORECASE):
                    return
                if done.returncode and step.get("may_fail"):
                    continue
                assert done.returncode == 0, f"{case['why']}\n{step['run']}\n{done.stderr}"
                if step.get("pipe"):
                    clickhouse.run(done.stdout)
                if "keys" in step:
                    records = map(json.loads, done.stdout.splitlines())
                    got = [[record.get(key) for key in step["keys"]] for record in records]
            if "rows" in step:
                assert got == step["rows"], f"{case['why']}\n{step}\ngot {got}"


def _run(arguments: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    command = [str(BINARY), *arguments]
    return subprocess.run(
        command, cwd=folder, env={}, input="", capture_output=True, text=True, timeout=120
    )
