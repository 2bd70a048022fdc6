"""Stands between a command and ClickHouse, to watch its requests, drop them, or add TLS."""

import contextlib
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from tests.support.clickhouse import ClickHouse


@dataclass
class Request:
    # For an insert of rows, the statement without them.
    sql: str
    parameters: dict[str, str]
    # Where it goes. `before` may change that, as a load balancer would.
    server: ClickHouse
    # X-ClickHouse-Summary, once ClickHouse has answered.
    summary: str = "{}"

    @property
    def is_write(self) -> bool:
        return self.sql.lstrip().startswith(("INSERT", "ALTER", "DELETE")) and not self.is_lease

    @property
    def is_lease(self) -> bool:
        """A writer's sign of life, which a thread of its own repeats every second."""
        return self.sql.startswith("INSERT INTO _evm_writers")


class Proxy(ThreadingHTTPServer):
    """`before` is called before ClickHouse sees a request, and `after` once it has answered and
    before the client hears of it. If either raises `ConnectionError`, the client gets no reply."""

    request_queue_size = 128

    def __init__(self, clickhouse: ClickHouse, certificate: Path | None = None) -> None:
        """`certificate` is a PEM file with a key and its chain, and turns on HTTPS."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.clickhouse = clickhouse
        self.before: Callable[[Request], object] = lambda _: None
        self.after: Callable[[Request], object] = lambda _: None
        self.requests: list[Request] = []
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.origin = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/?database={self.clickhouse.database}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"] or 0)
        if len(body := self.rfile.read(size)) < size:
            return  # The client was killed in the middle of its request.
        parameters = dict(parse_qsl(urlsplit(self.path).query))
        sql = parameters.get("query") or body.decode(errors="replace")
        request = Request(sql, parameters, self.server.clickhouse)
        self.server.requests.append(request)
        self.server.before(request)
        with contextlib.closing(HTTPConnection("127.0.0.1", request.server.port)) as server:
            server.request(self.command, self.path, body, dict(self.headers))
            response = server.getresponse()
            reply = response.read()
        request.summary = response.getheader("X-ClickHouse-Summary", "{}")
        self.server.after(request)
        self.send_response(response.status)
        for name, value in response.getheaders():
            if name.lower().startswith(("x-clickhouse-", "content-type", "content-encoding")):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST
