"""Both forms of the dedup give the rows that its rule, written again here, gives."""

import random

import pytest

from chain import (
    TABLE_CASES,
    address,
    column,
    create,
    insert,
    register,
    set_up_case,
    transfer,
    word,
)
from tests.support.cases import each_case, play
from tests.support.clickhouse import evm_decode

TOKEN, STRANGER = address(0), address(1)
COLUMNS = """block_number Nullable(UInt32), block_hash Nullable(String), block_timestamp DateTime,
    transaction_index Nullable(UInt32), transaction_hash Nullable(String),
    log_index Nullable(UInt32), address String, topic0 String, topic1 String, topic2 String,
    topic3 Nullable(String), data String, chain_id UInt8"""
IN_CHAIN = "block_number, transaction_index, log_index"
PLACE = f"chain_id, {IN_CHAIN}"
SHOWN = "SELECT toUInt32(decoded_params['value']) AS v FROM {} ORDER BY v"


@pytest.mark.parametrize("case", TABLE_CASES, ids=lambda case: case["id"])
def test_table_cases(ch, url, case):
    create(ch, *set_up_case(ch, case)[1:], "--url", url, only="decoded_(logs|traces)")
    assert column(ch, case["query"]) == case["expected"]


@each_case("view_cases")
def test_view_cases(case, ch, tmp_path):
    play(case, ch, tmp_path)


@each_case("source_cases")
def test_source_cases(case, ch, tmp_path):
    play(case, ch, tmp_path)


def grouped(rows, key):
    groups = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups.values()


def place(row):
    index = row["transaction_index"]
    return row["transaction_hash"] if index is None else index, row["log_index"]


def current(rows):
    """The amounts of the token's rows that stay."""
    stay = set()
    for block in grouped(rows, lambda row: (row["chain_id"], row["block_number"])):
        live = []
        for same in grouped(block, lambda r: (place(r), r["block_hash"], r["transaction_hash"])):
            newest = max((row["insert_version"], row["removed"]) for row in same)
            live += [row for row in same if (row["insert_version"], False) == newest]
        hashed = [(r["insert_version"], r["block_hash"]) for r in block if not r["removed"]]
        _, newest_hash = max((pair for pair in hashed if pair[1]), default=(0, None))
        for rivals in grouped(live, place):
            holder = max(rivals, key=lambda row: row["insert_version"])
            for row in rivals:
                if holder["block_hash"]:
                    counts = row["block_hash"] == newest_hash
                else:
                    counts = row["insert_version"] == holder["insert_version"]
                if counts and row["block_hash"] in (None, newest_hash):
                    stay |= {int(row["data"], 16)} if row["address"] == TOKEN[2:] else set()
    return sorted(stay)


def history(seed, is_tidy):
    """Batches of rows with repeats, corrections, reorgs and NULLs. In a tidy one a place holds one
    log, and nothing is removed, which is all that a ReplacingMergeTree on the place can hold."""
    rng = random.Random(seed)
    batches, values = [], iter(range(1, 10**6))
    for version in range(1, 6):
        fork, batch = rng.choice([1, 1, 2, None]), {}
        for _ in range(120):
            place = rng.choice([1, 5]), rng.choice([101, 102, 103, None]), rng.choice([0, 1, None])
            place += (rng.choice([0, 1, 2, None]),)
            transaction = 0 if is_tidy else rng.randrange(3)
            row = transfer(101, 0, rng.choice([TOKEN, TOKEN, STRANGER]), next(values))
            row |= dict(zip(PLACE.split(", "), place, strict=True))
            row |= {"block_hash": fork and word(fork), "transaction_hash": word(transaction)}
            row |= {"insert_version": version, "removed": not is_tidy and rng.random() < 0.15}
            batch[place if is_tidy else len(batch)] = row
        batches.append([*batch.values(), *rng.sample(list(batch.values()), 10)])
    # A block with nothing to settle.
    untouched = [transfer(104, index, TOKEN, next(values)) for index in range(3)]
    return [
        *batches,
        [row | {"chain_id": 1, "insert_version": 1, "removed": False} for row in untouched],
    ]


@pytest.mark.parametrize("is_tidy", [True, False])
def test_all_forms_agree(ch, is_tidy):
    ch.run(evm_decode("sql", "registry"))
    register(ch, (TOKEN, "erc20"))
    columns = COLUMNS + ("" if is_tidy else ", removed Bool") + ", insert_version UInt64"
    order = f"ORDER BY ({PLACE}) SETTINGS allow_nullable_key = 1"
    engines = {"log": "Log", "plain": f"MergeTree {order}"}
    engines |= {"own": f"ReplacingMergeTree(insert_version) {order}"} if is_tidy else {}
    for table, engine in engines.items():
        ch.run(f"CREATE TABLE {table} ({columns}) ENGINE = {engine}")
        ch.run(f"SYSTEM STOP MERGES {table}" if table != "log" else "")
        script = create(ch, "views", "--logs", table, only="decoded_logs(_by_block)?")
        is_ranked = table == "log" or (table == "plain" and not has_snapshots(ch))
        assert ("ROW_NUMBER" in script) == is_ranked
        ch.run(f"RENAME TABLE decoded_logs TO {table}_view, decoded_logs_by_block TO {table}_range")
    snapshots = [{"enable_shared_storage_snapshot_in_query": n} for n in (0, 1)]
    readers = [ch.with_settings(**one) for one in snapshots] if has_snapshots(ch) else [ch]
    for seed in range(3):
        batches = history(seed, is_tidy)
        for table in engines:
            rows = [row for batch in batches for row in batch]
            if table == "own":
                rows = list({tuple(map(row.get, PLACE.split(", "))): row for row in rows}.values())
            whole = current(rows)
            block = current([row for row in rows if row["block_number"] == 102])
            assert len(block) > 2
            ch.run(f"TRUNCATE {table}")
            for batch in random.Random(seed).sample(batches, len(batches)):
                insert(ch, table, *batch)
            reader = readers[seed % len(readers)]
            assert column(reader, SHOWN.format(f"{table}_view")) == whole, table
            assert column(reader, SHOWN.format(f"{table}_view WHERE block_number = 102")) == block
            ranged = f"{table}_range(from_block = 102, to_block = 102)"
            assert column(reader, SHOWN.format(ranged)) == block


def has_snapshots(ch):
    return ch.value(
        "SELECT count() FROM system.settings WHERE name LIKE '%shared_storage_snapshot%'"
    )


def two_forks(ch, clauses, source="logs", **newer):
    """Block 101 has three logs, and then one under another hash. Block 102 has one fork."""
    ch.run(evm_decode("sql", "registry"))
    register(ch, (TOKEN, "erc20"))
    ch.run(f"""CREATE TABLE logs ({COLUMNS}) ENGINE = {clauses} SETTINGS allow_nullable_key = 1;
        SYSTEM STOP MERGES logs; CREATE VIEW viewed AS SELECT * FROM logs""")
    create(ch, "views", "--logs", source, only="decoded_logs")
    insert(ch, "logs", *(transfer(101, n, TOKEN, 7, block_hash=word(9)) for n in range(3)))
    insert(ch, "logs", transfer(101, 0, TOKEN, 8, block_hash=word(2), **newer))
    insert(ch, "logs", transfer(102, 0, TOKEN, 9))


@pytest.mark.parametrize("key", ["block_number", "(chain_id, block_number)", "tuple()"])
def test_without_versions_the_later_insert_wins_where_merges_keep_that_order(ch, key):
    two_forks(ch, f"MergeTree ORDER BY {key}", block_timestamp="2024-01-01 00:00:00")
    assert column(ch, SHOWN.format("decoded_logs")) == [8, 9]
    ch.run("SYSTEM START MERGES logs; OPTIMIZE TABLE logs FINAL")
    assert column(ch, SHOWN.format("decoded_logs")) == [8, 9]


@pytest.mark.parametrize(
    ("clauses", "source"),
    [
        ("MergeTree ORDER BY (block_number, log_index)", "logs"),
        (f"ReplacingMergeTree ORDER BY ({IN_CHAIN})", "logs"),
        ("MergeTree PARTITION BY toDate(block_timestamp) ORDER BY block_number", "logs"),
        ("MergeTree ORDER BY block_number", "viewed"),
    ],
)
def test_forks_that_nothing_orders_fail_the_query(ch, clauses, source):
    two_forks(ch, clauses, source, block_timestamp="2025-01-02 00:00:00")
    for step in ["", "SYSTEM START MERGES logs; OPTIMIZE TABLE logs FINAL"]:
        ch.run(step)
        with pytest.raises(RuntimeError, match="Block 101 has rows under two.*insert_version"):
            ch.rows(SHOWN.format("decoded_logs"))
    ch.run(f"ALTER TABLE logs DELETE WHERE block_hash = '{word(9)}' SETTINGS mutations_sync = 1")
    assert column(ch, SHOWN.format("decoded_logs")) == [8, 9]


def test_a_time_in_the_where_never_shows_a_replaced_row(ch, url):
    ch.run(evm_decode("sql", "registry"))
    register(ch, (TOKEN, "erc20"))
    ch.run(f"""CREATE TABLE logs ({COLUMNS}, insert_version UInt64)
        ENGINE = ReplacingMergeTree(insert_version) ORDER BY ({PLACE})
        SETTINGS allow_nullable_key = 1; SYSTEM STOP MERGES logs""")
    create(ch, "views", "--logs", "logs", "--url", url, only="decoded_logs(_by_time)?")
    for version, day in [(1, "01"), (2, "02")]:
        moved = {"block_timestamp": f"2025-01-{day} 12:00:00", "block_hash": word(version)}
        insert(ch, "logs", transfer(101, 0, TOKEN, version, insert_version=version, **moved))
    for day, expected in [(1, []), (2, [2])]:
        where = f"decoded_logs WHERE toDayOfMonth(block_timestamp) = {day}"
        twin = f"decoded_logs_by_time(from_time = '2025-01-0{day}', to_time = '2025-01-0{day + 1}')"
        assert column(ch, SHOWN.format(where)) == column(ch, SHOWN.format(twin)) == expected


def test_a_stream_without_versions_and_copies_in_another_spelling(ch, url):
    ch.run(evm_decode("sql", "registry"))
    register(ch, (TOKEN, "erc20"))
    ch.run(f"CREATE TABLE logs ({COLUMNS}, removed Bool) ENGINE = MergeTree ORDER BY tuple()")
    for n in range(10):
        orphan, final = (
            transfer(101, n, TOKEN, 99),
            transfer(101, n, TOKEN, n, block_hash=word(255)),
        )
        hexes = ["block_hash", "transaction_hash", "address", "topic0", "data"]
        copy = final | {name: "0x" + final[name].upper() for name in hexes} | {"topic3": ""}
        insert(ch, "logs", orphan, orphan | {"removed": True}, final, copy)
    ch.run("CREATE VIEW viewed AS SELECT * FROM logs")
    for source in ("logs", "viewed"):
        create(ch, "views", "--logs", source, only="decoded_logs")
        assert column(ch, SHOWN.format("decoded_logs")) == list(range(10))


def test_final_never_merges_two_chains(ch, url):
    ch.run(evm_decode("sql", "registry"))
    register(ch, (TOKEN, "erc20"))
    ch.run(f"""CREATE TABLE logs ({COLUMNS}) ENGINE = ReplacingMergeTree ORDER BY ({IN_CHAIN})
        PARTITION BY toYYYYMM(block_timestamp) SETTINGS allow_nullable_key = 1""")

    def shown(*options):
        create(ch, "views", "--logs", "logs", "--url", url, *options, only="decoded_logs")
        return column(ch, SHOWN.format("decoded_logs"))

    insert(ch, "logs", transfer(101, 0, TOKEN, 1, chain_id=1))
    assert shown() == [1]
    insert(
        ch, "logs", transfer(101, 0, TOKEN, 5, chain_id=5, block_timestamp="2020-01-01 00:00:00")
    )
    assert column(ch, SHOWN.format("decoded_logs")) == [1, 5]
    assert shown("--chain", 1) == [1]
