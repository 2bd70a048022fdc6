"""A raw table and a folder, and the commands that keep a stored table of them."""

import contextlib
import queue
import subprocess
import threading
import time

from chain import TRANSFER, address, topic, word
from tests.support.clickhouse import BINARY

TOKENS = [address(number) for number in range(4)]
FACTORY, CHILD = address(8), address(9)
KEY = "ORDER BY (block_number, transaction_index, log_index)"
ENGINES = {
    "plain": f"MergeTree PARTITION BY intDiv(block_number, 10) {KEY}",
    "replacing": f"ReplacingMergeTree(insert_version) {KEY}",
}
COLUMNS = """block_number UInt64, block_hash String, block_timestamp DateTime('UTC'),
    transaction_index UInt32, log_index UInt32, transaction_hash String, address String,
    topic0 String, topic1 String, topic2 String, topic3 String, data String,
    insert_version UInt64"""


def eventually(condition):
    """Waits on another process. The limit is only there so that a fault cannot hang the tests."""
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


class Raw:
    def __init__(self, ch, url, folder, engine=ENGINES["plain"]):
        self.ch, self.url, self.folder, self.version = ch, url, folder, 0
        ch.run(f"CREATE TABLE raw ({COLUMNS}) ENGINE = {engine}")
        self.list({TOKENS[0]: "value"})

    def list(self, names):
        """Each token, with its ABI's name for the amount."""
        rows = [
            f'{token},"{TRANSFER.replace("value", name)}",Token' for token, name in names.items()
        ]
        rows += [f"{FACTORY},event Made(address child),Factory"]
        self.write("contracts_abi", "contract_address,abi_json,contract_name", *rows)

    def list_factory(self):
        header = "factory_address,creation_event_name,child_address_param"
        header += ",child_contract_type,child_abi_source_address"
        self.write("contracts_factory_registry", header, f"{FACTORY},Made,child,Pool,erc20")

    def write(self, name, *lines):
        (self.folder / "new").write_text("\n".join(lines))
        (self.folder / "new").replace(self.folder / f"{name}.csv")

    def add(self, first, last=None, logs=4, fork=0, emitter=None, event=None, data=None, moved=0):
        """Log n of a block is of token n % 4, and its amount is the version of the insert. Its
        transaction is that of the same place `moved` blocks earlier."""
        self.version += 1
        emitter = f"'{emitter}'" if emitter else f"{TOKENS}[n % 4 + 1]"
        self.ch.run(f"""INSERT INTO raw (* EXCEPT chain_id)
            SELECT {first} + intDiv(number, {logs}) AS block,
                hex(SHA256(toString((block, {fork})))),
                1735689600 + 1200 * block, (number % {logs} AS n) + {100 if event else 0}, n,
                '0x' || lower(hex(SHA256(toString((block - {moved}, n, {fork}))))), {emitter},
                '{topic(event or "Transfer(address,address,uint256)")}',
                {"'', ''" if event else f"'{word(1)}', leftPad(hex(block), 64, '0')"}, '',
                '{word(data or self.version)}', {self.version}
            FROM numbers({logs * ((last or first) - first + 1)})""")

    def create_child(self, block, **more):
        self.add(block, logs=1, emitter=FACTORY, event="Made(address)", data=CHILD, **more)

    def command(self, *args):
        return [BINARY, "sync", "--url", self.url, "--dir", self.folder, *map(str, args)]

    def attempt(self, *args):
        command = self.command(*args)
        return subprocess.run(command, env={}, capture_output=True, text=True, timeout=300)

    def sync(self, *args):
        done = self.attempt(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *args):
        return self.sync("--logs", "raw", "--into", "kept", *args)

    @contextlib.contextmanager
    def following(self, *args):
        """Gives a function that waits for the next line with some words in it."""
        lines, command = queue.Queue(), self.command("--follow", *args)

        def says(words):
            while words not in (line := lines.get(timeout=200)):
                pass
            return line

        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, env={}, **output) as follower:
            reader = threading.Thread(target=lambda: [lines.put(one) for one in follower.stdout])
            reader.start()
            try:
                yield says
            finally:
                follower.kill()
                reader.join()

    def alter(self, table, change):
        self.ch.run(f"ALTER TABLE {table} {change} SETTINGS mutations_sync = 2")

    def newest_part(self):
        return self.ch.value("""SELECT argMax(name, max_block_number) FROM system.parts
            WHERE table = 'raw' AND database = currentDatabase() AND active""")

    def rows(self, table):
        names, *rows = self.ch.text(f"SELECT * FROM {table}", "TSVWithNames").splitlines()
        return [names, *sorted(rows)]

    def same(self, table="kept", view="decoded_logs"):
        """Returns the count of rows."""
        stored = self.rows(table)
        assert stored == self.rows(view)
        return len(stored) - 1
