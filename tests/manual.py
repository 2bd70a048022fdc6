"""Follows a page of the manual as a reader would, with nothing but the sandbox to talk to."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.support.clickhouse import BINARY, statements

BLOCK = re.compile(
    r"^```(sql|sh|csv \w+\.csv)\n(.*?)^```\n(?:\n?```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
OPERATORS = {"|", ">", ">>", "<", "&&", "&", ";"}


def words_of(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|<>&;")
    lexer.whitespace_split = True
    return list(lexer)


def reaches_outside(arguments):
    """Whether a command would call an explorer or a node, or change this machine."""
    command, *options = arguments
    flags = {option.partition("=")[0] for option in options}
    return (
        "fetch" in options
        or (command == "scan" and ("--status" not in flags or "--rpc" in flags))
        or (command == "install" and not flags >= {"--config-dir", "--scripts-dir"})
        or any(re.match(r"(--[a-z-]+=)?[/~]", option) for option in options)
    )


class Reader:
    def __init__(self, ch, url, file_server):
        self.ch, self.url, self.file_server = ch, url, file_server
        # None of the user's own servers, keys or proxies.
        self.env = {}

    def follow(self, page):
        for language, block, shown in BLOCK.findall(page):
            if language.startswith("csv"):
                Path(language.split()[1]).write_text(block)
                continue
            if language == "sql":
                *_, printed = map(self.query, statements(block))
                assert printed == shown, f"{block}prints:\n{printed}"
                continue
            outputs = [self.line(line) for line in block.replace("\\\n", " ").splitlines()]
            printed = "".join(filter(None, outputs))
            if shown and None not in outputs:
                assert printed == shown, f"{block}prints:\n{printed}"

    def query(self, query):
        query = query.replace("https://example.com", self.file_server)
        if "://" in query.replace(self.file_server, ""):
            self.ch.text(f"EXPLAIN AST {query}")
            return ""
        return self.ch.text(query, "TSVRaw")

    def line(self, line):
        """What the line prints, or `None` if it cannot be run here."""
        words = words_of(line)
        if words[:1] in ([], ["export"]):
            if any(word.startswith("CLICKHOUSE_URL=") for word in words):
                self.env["CLICKHOUSE_URL"] = self.url
            return ""
        starts = [0] + [at + 1 for at, word in enumerate(words) if word in ("|", "&&", "sudo")]
        start = next((at for at in starts if words[at : at + 1] == ["evm-decode"]), None)
        if start is None:
            return None
        end = next((at for at in range(start, len(words)) if words[at] in OPERATORS), len(words))
        arguments, rest = words[start + 1 : end], words[end:]
        if start > 0 or reaches_outside(arguments):
            self.run([*arguments, "--help"])
            return None
        done = self.run(arguments)
        if rest[:3] == ["|", "clickhouse", "client"]:
            self.ch.run(done.stdout)
        elif rest[:1] == [">"] and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", rest[1]):
            Path(rest[1]).write_text(done.stdout)
        elif rest:
            return None
        else:
            return (done.stderr + done.stdout).replace(self.ch.origin, "http://localhost:8123")
        return done.stderr

    def run(self, arguments):
        """Whatever server and database the page names, the sandbox's are used."""
        text = re.sub(r"\0--url[=\0][^\0]*", f"\0--url={self.url}", "\0".join(arguments))
        text = re.sub(r"\0--(database|user|password|ca-file)[=\0][^\0]*", "", text)
        done = subprocess.run(
            [BINARY, *text.split("\0")],
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, f"evm-decode {shlex.join(arguments)}\n{done.stderr}"
        return done
