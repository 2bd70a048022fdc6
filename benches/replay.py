"""A node on loopback that repeats the blocks of a dump, and answers after a delay."""

import contextlib
import functools
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# Infura's limit, which is the usual one.
MAX_LOGS = 10_000

# As many as a mainnet header lists.
TRANSACTIONS = json.dumps(["0x" + "ab" * 32] * 150)


class Replay(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, dump: Path, blocks: int, latency: float, has_times: bool) -> None:
        """`dump` holds a JSON list of blocks, each a list of logs without their block's fields."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.blocks, self.latency, self.has_times = blocks, latency, has_times
        self.logs = [
            [(log["address"], json.dumps(log, separators=(",", ":"))[1:].encode()) for log in block]
            for block in json.loads(dump.read_text())
        ]
        self.matching = functools.lru_cache(maxsize=4096)(self._matching)

    def _matching(self, template: int, addresses: frozenset[str]) -> list[bytes]:
        return [text for address, text in self.logs[template] if address in addresses]

    def answer(self, method: str, params: list[Any]) -> list[bytes]:
        if method == "eth_chainId":
            return [b'"result":"0x1"']
        if method == "eth_getBlockByNumber":
            n = int(params[0], 16) if params[0].startswith("0x") else self.blocks - 1
            fields = f'"number":"{n:#x}","hash":"{n + 1:#066x}","timestamp":"{_time(n):#x}"'
            return [f'"result":{{{fields},"transactions":{TRANSACTIONS}}}'.encode()]
        if method != "eth_getLogs":
            return [b'"error":{"code":-32601,"message":"the method does not exist"}']
        first, last = (int(params[0][key], 16) for key in ("fromBlock", "toBlock"))
        addresses = frozenset(params[0]["address"])
        templates = {n % len(self.logs) for n in range(first, last + 1)}
        logs = {template: self.matching(template, addresses) for template in templates}
        found = {n: logs[n % len(self.logs)] for n in range(first, last + 1)}
        if sum(map(len, found.values())) > MAX_LOGS:
            return [b'"error":{"code":-32005,"message":"query returned more than 10000 results"}']
        parts = []
        for n, texts in found.items():
            when = f'"blockTimestamp":"{_time(n):#x}",' * self.has_times
            start = f',{{"blockNumber":"{n:#x}","blockHash":"{n + 1:#066x}",{when}'.encode()
            parts += [start, start.join(texts)] if texts else []
        return [b'"result":[', *(part[1:] for part in parts[:1]), *parts[1:], b"]"]


def _time(block: int) -> int:
    return 1_700_000_000 + 12 * block


class _Handler(BaseHTTPRequestHandler):
    server: Replay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        # The scanner hangs up on a reply that is too large.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(self.server.latency)
        is_batch, parts = isinstance(request, list), []
        for call in request if is_batch else [request]:
            answer = self.server.answer(call["method"], call["params"])
            parts += [b",", b'{"jsonrpc":"2.0","id":%d,' % call["id"], *answer, b"}"]
        body = b"".join([b"[", *parts[1:], b"]"] if is_batch else parts[1:])
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    dump, blocks, latency, has_times = sys.argv[1:]
    server = Replay(Path(dump), int(blocks), float(latency), has_times == "True")
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
