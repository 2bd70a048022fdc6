"""The three forms of the dedup give the rows that its rule, written again here, gives."""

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


def current(rows):
    """The amounts of the token's rows that stay."""
    places = {}
    for row in rows:
        index = row["transaction_index"]
        transaction = row["transaction_hash"] if index is None else index
        place = row["chain_id"], row["block_number"], transaction, row["log_index"]
        places.setdefault(place, []).append(row)
    stay = set()
    for rivals in places.values():

        def is_live(row, rivals=rivals):
            same = [r for r in rivals if r["block_hash"] == row["block_hash"]]
            same = [r for r in same if r["transaction_hash"] == row["transaction_hash"]]
            return max((r["insert_version"], r["removed"]) for r in same) == (
                row["insert_version"],
                0,
            )

        live = list(filter(is_live, rivals))
        for row in live:
            holder = max(live, key=lambda row: row["insert_version"])
            forks = {r["block_hash"] or r["insert_version"] for r in (row, holder)}
            if len(forks) == 1 and row["address"] == TOKEN[2:]:
                stay.add(int(row["data"], 16))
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
    return batches


@pytest.mark.parametrize("is_tidy", [True, False])
def test_all_forms_agree(ch, url, is_tidy):
    ch.run(evm_decode("sql", "registry"))
    register(ch, (TOKEN, "erc20"))
    engine = "ReplacingMergeTree(insert_version)" if is_tidy else "MergeTree"
    columns = COLUMNS + ("" if is_tidy else ", removed Bool") + ", insert_version UInt64"
    tables = {"plain": "MergeTree", "own": engine}
    for table, engine in tables.items():
        ch.run(f"""CREATE TABLE {table} ({columns}) ENGINE = {engine} ORDER BY ({PLACE})
            SETTINGS allow_nullable_key = 1; SYSTEM STOP MERGES {table}""")
    forms = {"ROW_NUMBER": ["plain"], "arrayEnumerateUniq": ["plain", "--url", url]}
    forms |= {" FINAL": ["own", "--url", url]} if is_tidy else {}
    for number, (sign, options) in enumerate(forms.items()):
        script = create(ch, "views", "--logs", *options, only="decoded_logs(_by_block)?")
        assert [other for other in forms if other in script] == [sign]
        ch.run(f"RENAME TABLE decoded_logs TO v{number}, decoded_logs_by_block TO twin{number}")
    for seed in range(3):
        batches = history(seed, is_tidy)
        for table in tables:
            ch.run(f"TRUNCATE {table}")
            for batch in random.Random(seed).sample(batches, len(batches)):
                insert(ch, table, *batch)
        rows = [row for batch in batches for row in batch]
        whole, block = current(rows), current([row for row in rows if row["block_number"] == 102])
        assert len(block) > 5
        for number in range(len(forms)):
            assert column(ch, SHOWN.format(f"v{number}")) == whole
            assert column(ch, SHOWN.format(f"v{number} WHERE block_number = 102")) == block
            assert (
                column(ch, SHOWN.format(f"twin{number}(from_block = 102, to_block = 102)")) == block
            )


@pytest.mark.parametrize(
    ("clauses", "is_enough"),
    [
        (
            f"(insert_version) PARTITION BY toYYYYMM(block_timestamp) ORDER BY ({IN_CHAIN})",
            True,
        ),
        (f"(insert_version) ORDER BY ({PLACE})", True),
        (
            f"(insert_version) PARTITION BY chain_id ORDER BY ({IN_CHAIN})",
            False,
        ),
        ("(insert_version) ORDER BY (block_number, log_index)", False),
        (f"(insert_version) ORDER BY (address, {PLACE})", False),
        (f"(block_timestamp) ORDER BY ({PLACE})", False),
        (f" ORDER BY ({PLACE})", False),
    ],
)
def test_final_is_used_only_where_it_is_enough(ch, url, clauses, is_enough):
    ch.run(f"""CREATE TABLE logs ({COLUMNS}, insert_version UInt64)
        ENGINE = ReplacingMergeTree{clauses} SETTINGS allow_nullable_key = 1""")
    insert(ch, "logs", transfer(101, 0, TOKEN, 1))
    script = evm_decode("sql", "events", "t", "weth", "--logs", "logs", "--url", url)
    assert (" FINAL" in script) == is_enough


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
    for look in [[], ["--url", url]]:
        create(ch, "views", "--logs", "logs", *look, only="decoded_logs")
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
    with pytest.raises(RuntimeError, match="now holds another chain"):
        ch.text("SELECT * FROM decoded_logs")
    assert (shown(), shown("--chain", 1)) == ([1, 5], [1])
