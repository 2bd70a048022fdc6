"""Runs one HTTP request on the embedded engine, as if it had a connection of its own."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from tests.support.clickhouse import ClickHouse, literal

MAX_QUERY_SIZE = 262144

# The parameters that are not settings.
RESERVED = {
    *("query", "database", "default_format", "user", "password", "quota_key", "query_id", "role"),
    *("session_id", "session_timeout", "session_check", "close_session", "stacktrace", "readonly"),
    *("buffer_size", "wait_end_of_query", "client_protocol_version", "compress", "decompress"),
}
READS = {b"SELECT", b"WITH", b"FROM", b"SHOW", b"DESC", b"DESCRIBE", b"EXISTS", b"EXPLAIN", b"("}

_TOKEN = re.compile(
    rb"""--[^\n]*|/\*.*?\*/|('(?:\\.|[^'\\])*+'|`(?:\\.|[^`\\])*+`|"(?:\\.|[^"\\])*+"|\.?\w+|\S)""",
    re.DOTALL,
)
_FORMAT_NAME = re.compile(rb"\s+\w+[ \t]*\r?\n?")


class Refusal(Exception):
    """An error in the words of ClickHouse."""

    @classmethod
    def of(cls, code: int, name: str, cause: str) -> "Refusal":
        return cls(f"Code: {code}. DB::Exception: {cause}. ({name})")

    @property
    def code(self) -> int:
        found = re.search(r"Code: (\d+)", str(self))
        return int(found[1]) if found else 1002


@dataclass
class Session:
    database: str = ""
    settings: dict[str, str] = field(default_factory=dict)


@dataclass
class Result:
    body: bytes
    format: str
    summary: dict[str, str]


def answer(ch: ClickHouse, session: Session, parameters: dict[str, str], body: bytes) -> Result:
    if "1" in (parameters.get("compress"), parameters.get("decompress")):
        raise Refusal.of(48, "NOT_IMPLEMENTED", "The sandbox takes only HTTP's own compression")
    query = parameters.get("query", "").encode()
    text = query + b"\n" + body if query else body
    verb = next((token[0].upper() for token in _top_level(text)), b"")
    if not verb:
        raise Refusal.of(62, "SYNTAX_ERROR", "Empty query")
    if parameters.get("readonly", "0") != "0" and verb not in READS:
        raise Refusal.of(164, "READONLY", "Cannot execute query in readonly mode")
    settings = session.settings | {k: v for k, v in parameters.items() if k not in RESERVED}
    output = parameters.get("default_format", "TabSeparated")
    with ch.lock, tempfile.NamedTemporaryFile() as file:
        if verb == b"INSERT" and (parts := _split_insert(text)):
            # The engine takes a query as text, so rows in any format reach it through a file.
            target, rest, rows = parts
            file.write(rows)
            file.flush()
            text = b"%s FROM INFILE %s %s" % (target, literal(file.name).encode(), rest)
        if verb != b"INSERT":
            output = _check(text, settings) or output
        database = parameters.get("database") or session.database
        try:
            with _as_session(ch, database, settings, verb):
                before = _changed_settings(ch) if verb == b"SET" else {}
                result = ch.result(text.decode(errors="replace"), output)
                data = b"" if result is None else bytes(result.bytes())
                read = 0 if result is None else result.rows_read()
                if verb == b"USE":
                    session.database = ch.value("SELECT currentDatabase()")
                if verb == b"SET":
                    session.settings |= dict(_changed_settings(ch).items() - before.items())
        except RuntimeError as error:
            raise Refusal(str(error).strip()) from None
    return Result(data, output, {"result_rows": str(read), "result_bytes": str(len(data))})


def _top_level(text: bytes) -> Iterator[re.Match[bytes]]:
    """The tokens that are neither comments nor inside brackets."""
    depth = 0
    for token in _TOKEN.finditer(text):
        if token[1] and depth == 0:
            yield token
        depth += (token[0] == b"(") - (token[0] == b")")


def _check(text: bytes, settings: dict[str, str]) -> str | None:
    """Refuses what a server does and the embedded engine does not. Returns the query's format."""
    limit = settings.get("max_query_size", "")
    if len(text) > (int(limit) if limit.isdigit() else MAX_QUERY_SIZE) > 0:
        raise Refusal.of(62, "SYNTAX_ERROR", "Syntax error: Max query size exceeded")
    words = [token[0] for token in _top_level(text)]
    while words[-1:] == [b";"]:
        words.pop()
    if b";" in words:
        raise Refusal.of(62, "SYNTAX_ERROR", "Syntax error (Multi-statements are not allowed)")
    found = re.search(rb"(?i) FORMAT (\w+)( SETTINGS .*)?$", b" ".join(words))
    return found[1].decode() if found else None


def _split_insert(text: bytes) -> tuple[bytes, bytes, bytes] | None:
    """`INSERT INTO t`, what follows up to the format's name, and the rows."""
    clause, has_rows = None, True
    for token in _top_level(text):
        word = token[0].upper()
        if word == b"VALUES" and has_rows:
            return None
        if word in (b"SELECT", b"WITH", b"INPUT"):
            has_rows = word == b"INPUT"
        if word in (b"SETTINGS", b"SELECT", b"WITH", b"FORMAT"):
            clause = clause or token.start()
        if word == b"FORMAT" and has_rows and (name := _FORMAT_NAME.match(text, token.end())):
            return text[:clause], text[clause : name.end()], text[name.end() :]
    return None


def _changed_settings(ch: ClickHouse) -> dict[str, str]:
    query = "SELECT name, value FROM system.settings WHERE changed AND name != 'database'"
    return {name: value for name, value in ch.rows(query)}


@contextlib.contextmanager
def _as_session(
    ch: ClickHouse, database: str, settings: dict[str, str], verb: bytes
) -> Iterator[None]:
    """Afterwards the engine has the database and the settings that it had before."""
    with contextlib.ExitStack() as undo:
        if database or verb == b"USE":
            undo.callback(_try, ch, f"USE {_name(ch.value('SELECT currentDatabase()'))}")
        if database:
            ch.result(f"USE {_name(database)}")
        before = _changed_settings(ch) if settings or verb == b"SET" else {}

        def restore_all() -> None:
            for name, _ in _changed_settings(ch).items() ^ before.items():
                _try(ch, _set(name, before.get(name)))

        if verb == b"SET":
            undo.callback(restore_all)
        for name, value in settings.items():
            ch.result(_set(name, value))
            undo.callback(_try, ch, _set(name, before.get(name)))
        yield


def _try(ch: ClickHouse, statement: str) -> None:
    """The request may have dropped the database, and a query parameter has no default."""
    with contextlib.suppress(RuntimeError):
        ch.result(statement)


def _set(name: str, value: str | None) -> str:
    return f"SET {_name(name)} = {'DEFAULT' if value is None else literal(value)}"


def _name(text: str) -> str:
    return "`" + text.replace("\\", "\\\\").replace("`", "\\`") + "`"
