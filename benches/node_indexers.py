"""Runs Envio and Ponder on one token's transfers, with no telemetry and on loopback only."""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.clickhouse import free_port

TRANSFER = "Transfer(address indexed from, address indexed to, uint256 value)"
ANVILS_CHAIN = 31337

# Envio has no setting for the address of its metrics server, which would listen on all.
LOOPBACK_ONLY = """
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  const namesNoHost = typeof port === "number" && typeof rest[0] !== "string";
  return listen.call(this, port, ...(namesNoHost ? ["127.0.0.1"] : []), ...rest);
};
"""

ENVIO_SCHEMA = """
type Transfer {
  id: ID!
  block: Int!
  time: Int!
  sender: String!
  recipient: String!
  value: BigInt!
}
"""
ENVIO_HANDLER = """
import { indexer } from "envio";
indexer.onEvent({ contract: "Token", event: "Transfer" }, async ({ event, context }) => {
  const { from: sender, to: recipient, value } = event.params;
  const { number: block, timestamp: time } = event.block;
  context.Transfer.set({ id: `${block}-${event.logIndex}`, block, time, sender, recipient, value });
});
"""

PONDER_SCHEMA = """
import { onchainTable } from "ponder";
export const transfer = onchainTable("transfer", (t) => ({
  id: t.text().primaryKey(), block: t.bigint(), time: t.bigint(),
  sender: t.hex(), recipient: t.hex(), value: t.bigint(),
}));
"""
PONDER_HANDLER = """
import { ponder } from "ponder:registry";
import { transfer } from "ponder:schema";
ponder.on("Token:Transfer", async ({ event, context }) => {
  const { from: sender, to: recipient, value } = event.args;
  const { number: block, timestamp: time } = event.block;
  await context.db.insert(transfer).values({ id: event.id, block, time, sender, recipient, value });
});
"""


@dataclass
class Job:
    node: str
    token: str
    last_block: int
    postgres: str


def envio(installed: Path, job: Job) -> tuple[float, int]:
    """The seconds that it took, and the rows of its table."""
    contract = {"name": "Token", "address": job.token, "events": [{"event": TRANSFER}]}
    chain = {"id": ANVILS_CHAIN, "rpc": [{"url": job.node, "for": "sync"}], "contracts": [contract]}
    config = {"name": "bench", "chains": [chain | {"start_block": 0, "end_block": job.last_block}]}
    files = {"config.yaml": json.dumps(config), "schema.graphql": ENVIO_SCHEMA}
    files["src/handlers/token.js"] = ENVIO_HANDLER
    with _project(installed, files) as folder, _database(job.postgres) as database:
        server = urlsplit(database)
        settings = {"HASURA": "false", "TUI": "false", "INDEXER_PORT": free_port()}
        settings |= {"PG_HOST": server.hostname, "PG_PORT": server.port or 5432}
        settings |= {"PG_USER": server.username, "PG_PASSWORD": server.password or "none"}
        settings |= {"PG_DATABASE": server.path[1:], "PG_SSL_MODE": "false"}
        environment = {f"ENVIO_{name}": str(value) for name, value in settings.items()}
        with _running(folder, environment, "envio", "codegen") as process:
            process.wait()
        start = time.perf_counter()
        with _running(folder, environment, "envio", "start") as process:
            process.wait()
        seconds = time.perf_counter() - start
        return seconds, int(_sql(database, 'SELECT count(*) FROM "Transfer"'))


def ponder(installed: Path, job: Job) -> tuple[float, int]:
    """The same. It keeps running, so it is asked whether it is ready."""
    config = f"""
        import {{ createConfig }} from "ponder";
        import {{ parseAbi }} from "viem";
        export default createConfig({{
          chains: {{ anvil: {{ id: {ANVILS_CHAIN}, rpc: "{job.node}" }} }},
          contracts: {{ Token: {{
            chain: "anvil", abi: parseAbi(["event {TRANSFER}"]), address: "{job.token}",
            startBlock: 0, endBlock: {job.last_block},
          }} }},
        }});"""
    files = {"ponder.config.ts": config, "ponder.schema.ts": PONDER_SCHEMA}
    files["src/index.ts"] = PONDER_HANDLER
    files["src/api/index.ts"] = 'import { Hono } from "hono"; export default new Hono();'
    with _project(installed, files) as folder, _database(job.postgres) as database:
        port, start = free_port(), time.perf_counter()
        flags = ["--schema", "bench", "--hostname", "127.0.0.1", "--port", str(port)]
        with _running(folder, {"DATABASE_URL": database}, "ponder", "start", *flags) as process:
            while process.poll() is None and not _is_ready(port):
                time.sleep(0.25)
            # The blocks that are not final come after that.
            last = "SELECT max(block) FROM bench.transfer"
            while process.poll() is None and _sql(database, last) != str(job.last_block):
                time.sleep(0.25)
            seconds = time.perf_counter() - start
        return seconds, int(_sql(database, "SELECT count(*) FROM bench.transfer"))


@contextlib.contextmanager
def _project(installed: Path, files: dict[str, str]) -> Iterator[Path]:
    files = files | {"package.json": '{"type": "module"}', "loopback.cjs": LOOPBACK_ONLY}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "node_modules").symlink_to(installed.resolve() / "node_modules")
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        yield folder


@contextlib.contextmanager
def _running(
    folder: Path, settings: dict[str, str], program: str, *arguments: str
) -> Iterator[subprocess.Popen[bytes]]:
    """It gets none of the user's keys or proxies."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **settings}
    environment |= {"DO_NOT_TRACK": "1", "PONDER_TELEMETRY_DISABLED": "1"}
    environment["NODE_OPTIONS"] = f'--require "{folder / "loopback.cjs"}"'
    command, log = [f"node_modules/.bin/{program}", *arguments], folder / "output.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as run,
    ):
        try:
            yield run
            if run.poll():
                raise SystemExit(f"{program} failed:\n{log.read_text()[-2000:]}")
        finally:
            run.kill()


@contextlib.contextmanager
def _database(server: str) -> Iterator[str]:
    name = f"evm_decode_bench_{secrets.token_hex(4)}"
    _sql(server, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        _sql(server, f"DROP DATABASE {name} WITH (FORCE)")


def _sql(url: str, statement: str) -> str:
    return subprocess.check_output(["psql", "-XAtc", statement, url], text=True).strip()


def _is_ready(port: int) -> bool:
    with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port)) as web:
        web.request("GET", "/ready")
        return web.getresponse().status == 200
    return False
