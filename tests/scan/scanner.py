"""Runs `scan` on a folder, and reads back what it stored."""

import contextlib
import subprocess
import time

from nodes import TOKENS, TRANSFER, word

from tests.support.clickhouse import BINARY


def shown(logs, chain=31337):
    """A node's logs as `Scanner.rows` gives them."""
    numbers = ("blockNumber", "transactionIndex", "logIndex")
    return sorted(
        [chain, *(int(log[key], 16) for key in numbers), log["transactionHash"], log["address"]]
        + [int(log["blockTimestamp"], 16), str(int(log["data"][:66], 16))]
        for log in logs
    )


def transfer(block, address=TOKENS[0]):
    """A log for `tests.support.node`, whose value is its block."""
    topics = [f"0x{topic.hex()}" for topic in (TRANSFER, word(1), word(2))]
    return {"block": block, "address": address, "topics": topics, "data": f"0x{word(block).hex()}"}


def eventually(condition):
    """Waits on another process. The limit is only there so that a fault cannot hang the tests."""
    deadline = time.monotonic() + 300
    while True:
        started = time.monotonic()
        if condition():
            return
        assert time.monotonic() < deadline
        # The server runs one query at a time, and the other process needs most of it.
        time.sleep(0.1 + 2 * (time.monotonic() - started))


class Scanner:
    def __init__(self, ch, url, folder):
        self.ch, self.url, self.folder = ch, url, folder
        self.list(TOKENS)

    def list(self, addresses):
        rows = "".join(f"{address},erc20\n" for address in addresses)
        (self.folder / "new").write_text(f"address,abi_source_address\n{rows}")
        (self.folder / "new").replace(self.folder / "contracts_registry.csv")

    def command(self, nodes, args):
        rpc = [part for node in nodes for part in ("--rpc", node.url)]
        return [BINARY, "scan", "--url", self.url, "--dir", self.folder, *rpc, *map(str, args)]

    def attempt(self, nodes, *args):
        command = self.command(nodes, args)
        return subprocess.run(command, env={}, capture_output=True, text=True, timeout=120)

    def run(self, node, *args):
        done = self.attempt([node], *args)
        assert done.returncode == 0, done.stderr
        return done

    def to_head(self, node, *args):
        return self.run(node, "--confirmations", 0, *args)

    def status(self, *args):
        return self.attempt([], "--status", *args)

    @contextlib.contextmanager
    def running(self, nodes, *args):
        """It is killed at the end."""
        with subprocess.Popen(self.command(nodes, args), env={}) as process:
            try:
                yield process
            finally:
                process.kill()

    def following(self, *nodes):
        return self.running(nodes, "--follow", "--poll-interval", 0.1)

    def rows(self):
        if not self.ch.value("EXISTS decoded_logs"):
            return []
        query = """
            SELECT chain_id, block_number, transaction_index, log_index, transaction_hash,
                contract_address, toUnixTimestamp(block_timestamp), decoded_params['value']
            FROM decoded_logs"""
        return sorted(self.ch.rows(query))

    def checkpoint(self):
        return self.ch.value(
            "SELECT argMax(block_number, (insert_version, block_number)) FROM checkpoints"
        )
