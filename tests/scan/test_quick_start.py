"""The README's first commands and query, with an explorer and a node on loopback."""

import json
import re
import shlex
import subprocess

from nodes import EMITTER, TRANSFER, Anvil, word
from scanner import eventually

from tests.support.clickhouse import BINARY, ROOT

WETH = "event Transfer(address indexed src, address indexed dst, uint256 wad)"


def test_the_quick_start(ch, cli, url, file_server, tmp_path):
    readme = (ROOT / "README.md").read_text()
    commands, query = (re.search(f"```{kind}.*\n([^`]*)", readme)[1] for kind in ("sh", "sql"))
    fetch, scan = (shlex.split(line)[1:] for line in commands.splitlines())
    token = fetch[2].lower()
    reply = tmp_path / "v2/contract/1" / token
    reply.parent.mkdir(parents=True)
    reply.write_text(json.dumps({"match": "match", "abi": [WETH], "proxyResolution": {}}))
    others = ["CHAINSCOUT_URL", "ETHERSCAN_URL", "BLOCKSCOUT_URL"]
    fetched = cli(*fetch, env=dict.fromkeys(["SOURCIFY_URL", *others], file_server))
    assert fetched.returncode == 0, fetched.stderr

    other = f"0x{'77' * 20}"
    assert cli("abi", "add", other, "erc20").returncode == 0

    def pay(wallet, amount, token=token):
        anvil.mine(anvil.log(token, TRANSFER, word(amount * 10**18), second=wallet))

    def shows(*rows):
        expected = [[f"0x{wallet:040x}", amount] for wallet, amount in rows]
        eventually(lambda: ch.value("EXISTS events") and ch.rows(query) == expected)

    with Anvil.start(1, first_block=scan[scan.index("--from-block") + 1]) as anvil:
        for contract in (token, other):
            anvil.call("anvil_setCode", contract, EMITTER)
        scan[scan.index("--rpc") + 1], scan[scan.index("--url") + 1] = anvil.url, url
        pay(0xA, 100, other)
        pay(0xA, 2)
        pay(0xB, 3)
        with subprocess.Popen([BINARY, *scan], cwd=tmp_path, env={}) as process:
            try:
                shows((0xB, 3), (0xA, 2))
                pay(0xA, 5)
                shows((0xA, 7), (0xB, 3))
            finally:
                process.kill()
