"""Starts anvil, a real Ethereum node, on loopback."""

import contextlib
import json
import os
import re
import subprocess
import threading
import urllib.request
from collections.abc import Iterator
from typing import Any

from tests.support.clickhouse import ROOT

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def started(*options: object) -> Iterator[str]:
    """Gives its URL. It mines only when it is told to."""
    installed = ROOT.glob(".anvil/node_modules/@foundry-rs/anvil-*/bin/anvil")
    program = os.environ.get("ANVIL") or next(installed, None)
    assert program, "anvil is missing: `make test` installs it, or set ANVIL"
    command = [program, "--host", "127.0.0.1", "--port", 0, "--no-mining", "--accounts", 1]
    arguments = [str(word) for word in (*command, *options)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            lines = (re.search(r"Listening on (\S+)", line) for line in process.stdout)
            url = f"http://{next(filter(None, lines))[1]}"
            drain = threading.Thread(target=process.stdout.read)
            drain.start()
            yield url
        finally:
            process.kill()
        drain.join()


def post(url: str, payload: object) -> Any:
    headers = {"Content-Type": "application/json"}
    with _DIRECT.open(urllib.request.Request(url, json.dumps(payload).encode(), headers)) as reply:
        return json.load(reply)


def call(url: str, method: str, *params: object) -> Any:
    reply = post(url, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    assert "error" not in reply, reply
    return reply["result"]
