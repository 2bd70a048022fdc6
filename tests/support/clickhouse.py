"""Starts a ClickHouse server on loopback, installs the functions in it, and talks to it."""

import contextlib
import copy
import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode
from xml.sax.saxutils import escape

from tests.support import cloud

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BUILD = TARGET / os.environ.get("EVM_DECODE_PROFILE", "checked")
BINARY = Path(os.environ.get("EVM_DECODE_BINARY", BUILD / "evm-decode"))
# A folder with another release of chdb, for the server to use in place of the installed one.
CHDB = os.environ.get("EVM_DECODE_CHDB")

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


def free_port() -> int:
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        return int(held.getsockname()[1])


def user_xml(name: str, *grants: str, password: str = "", profile: str = "default") -> str:
    """A user for `users`, who has only these grants, such as `SELECT ON db.*`."""
    queries = "".join(f"<query>GRANT {escape(grant)}</query>" for grant in grants)
    return f"""<{name}><password>{escape(password)}</password><profile>{profile}</profile>
        <grants>{queries or "<query>GRANT USAGE ON *.*</query>"}</grants></{name}>"""


def cluster_xml(name: str, tcp_ports: Sequence[int]) -> str:
    """A cluster for `config`, with a shard at each port."""
    replica = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
    shards = "".join(map(replica.format, tcp_ports))
    return f"<remote_servers><{name}>{shards}</{name}></remote_servers>"


class ClickHouse:
    """A server in a process of its own, and a client that any thread may use.

    `config`, `users` and `profiles` are XML for those sections of the server's files, and
    `settings` go into the default profile. With no `wire`, no functions are installed.
    """

    def __init__(
        self,
        folder: Path,
        wire: str | None = "arrow",
        *,
        config: str = "",
        users: str = "",
        profiles: str = "",
        settings: dict[str, object] | None = None,
        port: int = 0,
        tcp_port: int = 0,
    ) -> None:
        self.folder, self.wire = folder.resolve(), wire
        self.port, self.tcp_port = port or free_port(), tcp_port or free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.udfs = self.folder / "udfs"
        self.udfs.mkdir(parents=True, exist_ok=True)
        functions = ""
        if wire == "cloud":
            functions = cloud.declare(self.udfs)
        elif wire:
            install(self.udfs, wire)
            functions = evm_decode("sql", "functions")
        profile = "".join(f"<{name}>{value}</{name}>" for name, value in (settings or {}).items())
        (self.folder / "users.xml").write_text(f"""<clickhouse>
            <profiles><default>{profile}</default>{profiles}</profiles><quotas><default/></quotas>
            <users><default><password/></default>{users}</users></clickhouse>""")
        (self.folder / "config.xml").write_text(f"""<clickhouse>
            <listen_host>127.0.0.1</listen_host>
            <users_config>{escape(str(self.folder))}/users.xml</users_config>
            <http_port>{self.port}</http_port><tcp_port>{self.tcp_port}</tcp_port>
            {config}</clickhouse>""")
        # What this client sends with each query. `USE` and `SET` change them.
        self.database = "default"
        self.settings = {"output_format_json_quote_64bit_integers": "0"}
        self.start()
        self.run(f"CREATE DATABASE IF NOT EXISTS sandbox; USE sandbox; {functions}")

    def start(self) -> None:
        """After `close`, it comes back with the same data and ports."""
        log = self.folder / "server.log"
        command = [sys.executable, "-m", "tests.support.serve", str(self.folder), str(self.port)]
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                command,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [CHDB, str(ROOT)]))},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        assert self.process.stdout
        if not self.process.stdout.readline():
            raise RuntimeError(f"ClickHouse did not start: {log.read_text()[-600:]}")

    def close(self) -> None:
        self.process.kill()
        self.process.__exit__(None, None, None)

    def restart(self) -> None:
        """As after a crash."""
        self.close()
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        """For `--url`. A command with no `--database` then works in the current one."""
        return f"{self.origin}/?database={quote(self.database)}"

    def with_settings(self, **settings: object) -> Self:
        """Another client of this server. `user` and `password` count as settings."""
        other = copy.copy(self)
        other.settings = self.settings | {name: str(value) for name, value in settings.items()}
        return other

    def post(self, body: bytes, **parameters: str) -> tuple[bytes, HTTPMessage]:
        # Without the wait, a query that fails late has already been answered with status 200.
        given = {"database": self.database, "wait_end_of_query": "1", **self.settings, **parameters}
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", f"/?{urlencode(given)}", body)
            response = connection.getresponse()
            reply = response.read()
        if response.status != 200:
            raise RuntimeError(reply.decode(errors="replace").strip())
        return reply, response.headers

    def run(self, script: str) -> None:
        for statement in statements(script):
            self.text(statement)

    def text(self, query: str, output_format: str = "TSV") -> str:
        reply, _ = self.post(query.encode(), default_format=output_format)
        if used := re.fullmatch(r"\s*USE\s+`?(.+?)`?\s*", query, re.IGNORECASE):
            self.database = used[1]
        elif re.match(r"\s*SET\s", query, re.IGNORECASE):
            for name, quoted, bare in re.findall(r"(\w+)\s*=\s*(?:'(.*?)'|([^,\s]+))", query):
                self.settings[name] = quoted or bare
                if bare.upper() == "DEFAULT":
                    del self.settings[name]
        return reply.decode(errors="replace")

    def rows(self, query: str) -> list[list[Any]]:
        """Integers of any width come back as `int`."""
        lines = self.text(query, "JSONCompactEachRow").split("\n")
        return [json.loads(line) for line in lines if line]

    def value(self, query: str) -> Any:
        [[value]] = self.rows(query)
        return value

    def read_rows(self, query: str) -> int:
        """How many rows the query reads, those of its subqueries included. Needs 26.11."""
        _, headers = self.post(query.encode(), default_format="Null", use_query_condition_cache="0")
        return int(json.loads(headers["X-ClickHouse-Summary"])["read_rows"])
