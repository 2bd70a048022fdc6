"""Starts ClickHouse's own engine inside this process and installs the functions in it."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chdb

from tests.support import cloud

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BUILD = TARGET / os.environ.get("EVM_DECODE_PROFILE", "release")
BINARY = Path(os.environ.get("EVM_DECODE_BINARY", BUILD / "evm-decode"))

# Quoted text and comments are matched whole, so that a semicolon inside them ends nothing.
_STATEMENT = re.compile(r"(?:'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|--[^\n]*|[^;])+", re.DOTALL)


def evm_decode(*args: object) -> str:
    """Runs the program and returns what it printed."""
    command = [str(arg) for arg in (BINARY, *args)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(udfs: Path, wire: str) -> None:
    evm_decode("install", "--config-dir", udfs, "--scripts-dir", udfs, "--wire", wire)


def statements(script: str) -> Iterator[str]:
    for statement in _STATEMENT.findall(script):
        if re.sub(r"--[^\n]*", "", statement).strip():
            yield statement


def literal(value: object) -> str:
    """A Python value as SQL."""
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, int):
        return str(value)
    return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"


def udf_processes(udfs: Path) -> Iterator[tuple[int, str]]:
    """The id and the arguments of each running program from this folder. Linux only."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command = (process / "cmdline").read_text(errors="replace").replace("\0", " ")
        except OSError:
            continue
        if command.startswith(f"{udfs}/"):
            yield int(process.name), command.partition(" ")[2]


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


class ClickHouse:
    """A process can hold only one at a time."""

    def __init__(self, folder: Path, wire: str = "arrow") -> None:
        self.wire = wire
        # The one connection is shared with the threads of `tests.support.server`.
        self.lock = threading.RLock()
        self.udfs = folder / "udfs"
        self.address = f"{folder / 'data'}?udf_path={self.udfs}"
        if wire == "cloud":
            functions = cloud.declare(self.udfs)
        else:
            install(self.udfs, wire)
            functions = evm_decode("sql", "functions")
        self.connection = chdb.connect(self.address)
        self.run("CREATE DATABASE IF NOT EXISTS sandbox; USE sandbox")
        self.run("SET output_format_json_quote_64bit_integers = 0")
        self.run(functions)

    def close(self) -> None:
        # chdb 4.0 aborts if it closes with a temporary table, and a dbt unit test leaves one.
        for [name] in self.rows("SELECT name FROM system.tables WHERE is_temporary"):
            self.run(f"DROP TEMPORARY TABLE `{name}`")
        self.connection.close()

    def run(self, script: str) -> None:
        for statement in statements(script):
            self.text(statement)

    def result(self, query: str, output_format: str = "TSV") -> Any:
        with self.lock:
            try:
                return self.connection.query(query, output_format)
            except RuntimeError:
                # In chdb 3.2 the first result after any failed query is garbage.
                self.connection.query("SELECT 1", "TSV")
                raise

    def text(self, query: str, output_format: str = "TSV") -> str:
        with self.lock:
            result = self.result(query, output_format)
            return "" if result is None else str(result.bytes().decode(errors="replace"))

    def rows(self, query: str) -> list[list[Any]]:
        """Integers of any width come back as `int`."""
        lines = self.text(query, "JSONCompactEachRow").split("\n")
        return [json.loads(line) for line in lines if line]

    def value(self, query: str) -> Any:
        [[value]] = self.rows(query)
        return value
