"""HTTP for the engines that cannot listen. It runs one query at a time, as any user."""

import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tests.support.clickhouse import literal

NOT_SETTINGS = {
    *("query", "database", "default_format", "query_id", "session_id", "session_timeout"),
    *("session_check", "wait_end_of_query", "client_protocol_version"),
}
_INSERT_OF_ROWS = re.compile(
    rb"(\s*INSERT INTO(?:(?!\bSELECT\b|\bVALUES\b).)*?)\sFORMAT\s+(\w+)[ ]*\n",
    re.DOTALL | re.IGNORECASE,
)


class Front(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, connection: Any, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.connection = connection
        self.lock = threading.Lock()
        self.sessions: set[str] = set()

    def query(self, sql: str, output_format: str = "TSV") -> bytes:
        try:
            result = self.connection.query(sql, output_format)
        except RuntimeError:
            # In chdb 3.2 the first result after any failed query is garbage.
            self.connection.query("SELECT 1", "TSV")
            raise
        return b"" if result is None else bytes(result.bytes())

    def answer(self, parameters: dict[str, str], body: bytes) -> bytes:
        if session := parameters.get("session_id"):
            if parameters.get("session_check") == "1" and session not in self.sessions:
                raise RuntimeError("Code: 372. DB::Exception: Session not found.")
            self.sessions.add(session)
        text = parameters["query"].encode() + b"\n" + body if "query" in parameters else body
        # Embedded, 25.8 never finishes a drop, and would wait for ever.
        text = text.removesuffix(b" SYNC")
        settings = {name: value for name, value in parameters.items() if name not in NOT_SETTINGS}
        output_format = parameters.get("default_format", "TSV")
        with self.lock, tempfile.NamedTemporaryFile() as file:
            if insert := _INSERT_OF_ROWS.match(text):
                # The engine takes a query as text, so rows reach it through a file.
                file.write(text[insert.end() :])
                file.flush()
                path = file.name.encode()
                text = b"%s SELECT * FROM file('%s', %s)" % (insert[1], path, insert[2])
            self.query(f"USE `{parameters.get('database', 'default')}`")
            if not settings:
                return self.query(text.decode(), output_format)
            self.query("SET " + ", ".join(f"{n} = {literal(v)}" for n, v in settings.items()))
            try:
                return self.query(text.decode(), output_format)
            finally:
                self.query("SET " + ", ".join(f"{name} = DEFAULT" for name in settings))


class _Handler(BaseHTTPRequestHandler):
    server: Front

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        parameters = dict(parse_qsl(urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            reply = self.server.answer(parameters, body)
            self.send_response(200)
        except RuntimeError as error:
            reply = str(error).encode(errors="replace")
            code = re.search(r"Code: (\d+)", str(error))
            self.send_response(500)
            self.send_header("X-ClickHouse-Exception-Code", code[1] if code else "1002")
        self.send_header("X-ClickHouse-Server-Display-Name", "front")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST
