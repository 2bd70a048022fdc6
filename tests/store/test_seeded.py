"""Drawn tables and changes. A change, a merge, a kill or a restart lands between any two requests.

`EVM_DECODE_SEEDS=100` runs more seeds than the few of each build.
"""

import contextlib
import itertools
import os
import subprocess
from random import Random

import pytest
from raw import CHILD, TOKENS, Raw

from chain import word
from tests.support.proxy import Proxy

ROUNDS = 5
ENGINES = ["MergeTree", "ReplacingMergeTree(insert_version)", "ReplacingMergeTree"]
KEYS = [
    "block_number, transaction_index, log_index",
    "transaction_hash, log_index",
    "address, block_number, log_index",
    "block_number, block_hash, log_index",
]
PARTITIONS = ["tuple()", "intDiv(block_number, 20)"]


def changes(raw, random):
    ch = raw.ch

    def block():
        return random.randrange(1, 40)

    def on_part(action):
        parts = ch.rows("""SELECT name FROM system.parts
            WHERE active AND database = currentDatabase() AND table = 'raw' ORDER BY name""")
        # The part may be merging.
        with contextlib.suppress(RuntimeError, IndexError):
            ch.run(f"ALTER TABLE raw {action} PART '{random.choice(parts)[0]}'")

    def attach():
        query = """SELECT name FROM system.detached_parts
            WHERE database = currentDatabase() AND table = 'raw' AND reason = '' LIMIT 1"""
        for [name] in ch.rows(query):
            ch.run(f"ALTER TABLE raw ATTACH PART '{name}'")

    def in_background(change):
        ch.run(f"ALTER TABLE raw {change} SETTINGS mutations_sync = 0")

    return [
        lambda: raw.add(block(), 45, logs=random.randrange(1, 6), fork=raw.version),
        lambda: raw.add(block(), logs=9),
        lambda: raw.add(block() + 50, moved=50),
        lambda: raw.add(999_999, 1_000_001),
        lambda: raw.create_child(46),
        lambda: raw.list({t: random.choice(["a", "b"]) for t in random.sample(TOKENS, 3)}),
        lambda: ch.run("OPTIMIZE TABLE raw FINAL"),
        lambda: ch.run("OPTIMIZE TABLE raw FINAL DEDUPLICATE BY * EXCEPT (data)"),
        lambda: ch.run("OPTIMIZE TABLE kept FINAL"),
        lambda: on_part("DROP"),
        lambda: on_part("DETACH"),
        attach,
        lambda: in_background(f"UPDATE data = '{word(999)}' WHERE block_number <= {block()}"),
        lambda: in_background(f"DELETE WHERE block_number % 20 = {block() % 20}"),
        lambda: ch.run(f"DELETE FROM raw WHERE block_number >= {block()} AND log_index = 0"),
        lambda: raw.alter("raw", f"MODIFY TTL block_timestamp WHERE block_number = {block()}"),
        lambda: raw.alter("kept", f"UPDATE error = 'x' WHERE block_number <= {block()}"),
        lambda: ch.run(f"DELETE FROM kept WHERE block_number >= {block()}"),
    ]


def wait_for_mutations(raw):
    for table in ("raw", "kept"):
        raw.alter(table, "DELETE WHERE block_number = 123456789")


@pytest.mark.parametrize("seed", range(int(os.environ.get("EVM_DECODE_SEEDS", 3))))
def test_a_sync_mends_whatever_happened_during_the_last(own_server, tmp_path, seed):
    random, ch = Random(seed), own_server
    # The first seeds go through all engines and keys.
    engine = f"{ENGINES[seed % 3]} PARTITION BY {random.choice(PARTITIONS)}"
    with Proxy(ch) as proxy:
        raw = Raw(ch, proxy.url, tmp_path, f"{engine} ORDER BY ({KEYS[seed % 4]})")
        raw.list_factory()
        raw.add(5, 30)
        raw.add(7, logs=1, emitter=CHILD, event="Approval(address,address,uint256)")
        raw.start()
        possible = changes(raw, random)
        endings = ["restart", "kill", *[None] * (ROUNDS - 2)]
        for ending in random.sample(endings, ROUNDS):
            for change in random.sample(possible, 2):
                change()
            disturbed_run(raw, proxy, random, random.sample(possible, 3), ending)
            random.choice(possible)()
            wait_for_mutations(raw)
            sync_until_the_view_rests(raw)
        ch.restart()
        sync_until_the_view_rests(raw)
        assert "kept equals its view" in raw.sync("--verify")


def disturbed_run(raw, proxy, random, actions, ending):
    """The actions land between requests, from the first that concerns the stored table's rows."""
    endings = {"restart": raw.ch.restart, "kill": lambda: run.kill()}
    actions = [*actions, endings[ending]] if ending else actions
    turns = dict(zip(sorted(random.sample(range(35), len(actions))), actions, strict=True))
    requests, faults = None, []

    def disturb(request):
        nonlocal requests
        if "system.parts AS parts" in request.sql:
            requests = requests or itertools.count()
        if requests and not request.is_lease:
            try:
                turns.get(next(requests), lambda: None)()
            except Exception as fault:
                faults.append(fault)

    proxy.before = disturb
    with subprocess.Popen(raw.command(), env={}, stderr=subprocess.PIPE, text=True) as run:
        said = run.communicate()[1]
    proxy.before = lambda _: None
    assert not faults
    assert run.returncode == 0 or ending, said


def sync_until_the_view_rests(raw):
    """A merge in the background may change the view, as by a TTL. One sync must then do."""
    while True:
        before = raw.rows("decoded_logs")
        listed = raw.ch.rows("SELECT * FROM event_signatures FINAL ORDER BY ALL")
        raw.sync()
        stored, after = raw.rows("kept"), raw.rows("decoded_logs")
        has_new_abis = listed != raw.ch.rows("SELECT * FROM event_signatures FINAL ORDER BY ALL")
        if before == after or has_new_abis:
            assert stored == after
            return
