"""The embedded engine behind ClickHouse's HTTP interface, on loopback.

It runs one query at a time, and sends each result whole and uncompressed.
"""

import argparse
import base64
import contextlib
import email
import gzip
import hmac
import importlib
import io
import json
import lzma
import signal
import ssl
import threading
import uuid
import zlib
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tests.support.clickhouse import ClickHouse
from tests.support.request import Refusal, Session, answer

DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": gzip.decompress,
    "deflate": zlib.decompress,
    "xz": lzma.decompress,
    # These two come with clickhouse-connect, which is what sends them.
    "lz4": lambda body: importlib.import_module("lz4.frame").open(io.BytesIO(body)).read(),
    "zstd": lambda body: importlib.import_module("backports.zstd").decompress(body),
}

# From exceptionCodeToHTTPStatus in ClickHouse's source. Any other error is a 500.
STATUSES = {
    400: {6, 8, 15, 25, 26, 27, 36, 38, 41, 44, 53, 62, 72, 117, 167, 168, 321, 376, 427},
    401: {194},
    403: {192, 193, 497, 516},
    404: {46, 47, 50, 56, 60, 63, 73, 81, 115, 336},
    408: {159},
    411: {381},
    501: {48},
}


class Server(ThreadingHTTPServer):
    """A request that names no database works in the engine's current one."""

    request_queue_size = 128

    def __init__(
        self,
        clickhouse: ClickHouse,
        port: int = 0,
        user: str = "default",
        password: str = "",
        certificate: Path | None = None,
    ) -> None:
        """`certificate` is a PEM file with a key and its chain, and turns on HTTPS."""
        super().__init__(("127.0.0.1", port), _Handler)
        self.clickhouse = clickhouse
        self.login = f"{user}:{password}".encode()
        self.sessions: dict[str, Session] = {}
        [[self.version, self.timezone]] = clickhouse.rows("SELECT version(), timezone()")
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"

    @contextlib.contextmanager
    def in_thread(self) -> Iterator[str]:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield self.url
        finally:
            self.shutdown()
            self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A client that hangs up in the middle of a request has asked for nothing.
        with contextlib.suppress(OSError, EOFError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stays silent, as a URL may hold a password."""

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        parameters = dict(parse_qsl(url.query, keep_blank_values=True))
        headers = {"X-ClickHouse-Query-Id": parameters.get("query_id") or str(uuid.uuid4())}
        try:
            body = self.read_body(parameters)
            if self.command != "POST" and self.path in ("/", "/ping", "/replicas_status"):
                return self.reply(200, b"Ok.\n", {})
            if url.path not in ("/", "/query"):
                return self.reply(404, f"There is no handle {url.path}\n".encode(), {})
            self.authenticate(parameters)
            for header, name in [("Database", "database"), ("Format", "default_format")]:
                if value := self.headers[f"X-ClickHouse-{header}"]:
                    parameters.setdefault(name, value)
            if self.command != "POST":
                parameters["readonly"] = "2"
            session = Session()
            if name := parameters.get("session_id", ""):
                session = self.server.sessions.setdefault(name, session)
            result = answer(self.server.clickhouse, session, parameters, body)
        except Refusal as refusal:
            status = next((s for s, codes in STATUSES.items() if refusal.code in codes), 500)
            text = f"{refusal} (version {self.server.version})\n"
            headers["X-ClickHouse-Exception-Code"] = str(refusal.code)
            return self.reply(status, text.encode(errors="replace"), headers)
        headers["X-ClickHouse-Format"] = result.format
        headers["X-ClickHouse-Timezone"] = self.server.timezone
        headers["X-ClickHouse-Summary"] = json.dumps(result.summary)
        self.reply(200, result.body, headers)

    do_POST = do_HEAD = do_GET

    def authenticate(self, parameters: dict[str, str]) -> None:
        logins = []
        if self.headers["X-ClickHouse-User"] or self.headers["X-ClickHouse-Key"]:
            user = self.headers["X-ClickHouse-User"] or "default"
            logins.append(f"{user}:{self.headers['X-ClickHouse-Key'] or ''}".encode("latin-1"))
        if authorization := self.headers["Authorization"]:
            try:
                logins.append(base64.b64decode(authorization.partition(" ")[2]))
            except ValueError:
                logins.append(b"")
        if "user" in parameters or "password" in parameters or not logins:
            user, password = parameters.get("user", "default"), parameters.get("password", "")
            logins.append(f"{user}:{password}".encode())
        if len(logins) > 1:
            cause = "Invalid authentication: it is not allowed to use several methods at once"
            raise Refusal.of(516, "AUTHENTICATION_FAILED", cause)
        if not hmac.compare_digest(logins[0], self.server.login):
            cause = "Authentication failed: password is incorrect, or there is no such user"
            raise Refusal.of(516, "AUTHENTICATION_FAILED", cause)

    def read_body(self, parameters: dict[str, str]) -> bytes:
        """The fields of a form go into `parameters`."""
        if self.headers["Transfer-Encoding"] == "chunked":
            body = b"".join(iter(self.read_chunk, b""))
        elif self.command == "POST" and self.headers["Content-Length"] is None:
            raise Refusal.of(381, "HTTP_LENGTH_REQUIRED", "The request has no Content-Length")
        else:
            body = self.read_exactly(int(self.headers["Content-Length"] or 0))
        encoding = self.headers["Content-Encoding"] or "identity"
        if encoding not in DECODERS:
            raise Refusal.of(48, "NOT_IMPLEMENTED", f"Unknown Content-Encoding {encoding}")
        try:
            body = DECODERS[encoding](body)
        except Exception as error:
            raise Refusal.of(271, "CANNOT_DECOMPRESS", f"Bad {encoding} body: {error}") from None
        if self.headers.get_content_type() != "multipart/form-data":
            return body
        header = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        for part in email.message_from_bytes(header + body).walk():
            if part.get_filename():
                raise Refusal.of(48, "NOT_IMPLEMENTED", "The sandbox takes no external data")
            if isinstance(value := part.get_payload(decode=True), bytes):
                name = part.get_param("name", header="Content-Disposition")
                parameters[str(name)] = value.decode(errors="replace")
        return b""

    def read_chunk(self) -> bytes:
        try:
            size = int(self.rfile.readline().partition(b";")[0], 16)
        except ValueError:
            raise EOFError from None
        return self.read_exactly(size + 2)[:-2]

    def read_exactly(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise EOFError
        return data

    def reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        kind = "application/json" if "JSON" in headers.get("X-ClickHouse-Format", "") else None
        self.send_header("Content-Type", f"{kind or 'text/plain'}; charset=UTF-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-ClickHouse-Server-Display-Name", "sandbox")
        for name, value in headers.items():
            self.send_header(name, " ".join(value.split()).encode().decode("latin-1"))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.support.server", description=__doc__)
    parser.add_argument("--dir", type=Path, required=True, help="where the data is kept")
    parser.add_argument("--port", type=int, default=8123, help="0 picks a free one")
    parser.add_argument("--wire", choices=["arrow", "native", "cloud"], default="native")
    parser.add_argument("--user", default="default")
    parser.add_argument("--password", default="")
    parser.add_argument("--certificate", type=Path, help="a PEM key and chain, to serve HTTPS")
    args = parser.parse_args()
    args.dir.mkdir(parents=True, exist_ok=True)
    try:
        clickhouse = ClickHouse(args.dir.resolve(), args.wire)
        server = Server(clickhouse, args.port, args.user, args.password, args.certificate)
    except (OSError, RuntimeError, OverflowError) as error:
        raise SystemExit(f"cannot serve {args.dir} on port {args.port}: {error}") from None
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with server.in_thread() as url:
        print(f"ClickHouse {server.version} is at {url}, in the database sandbox", flush=True)
        while not stopped.wait(0.1):
            pass
    # Never released, so that no connection that is still open reaches a closed engine.
    clickhouse.lock.acquire()
    clickhouse.close()


if __name__ == "__main__":
    main()
