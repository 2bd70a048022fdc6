"""The stored table as its users meet it: look-ups, rollups, typed views and upgrades."""

import re
import subprocess

import pytest
from raw import CHILD, ENGINES, TOKENS, Raw, eventually

from chain import column
from tests.support.clickhouse import ROOT, statements


@pytest.mark.parametrize(("flags", "other_name"), [([], "to"), (["--hex-text"], "dst")])
def test_look_ups_read_a_small_part(raw, real_server, flags, other_name):
    raw.list(dict.fromkeys(TOKENS, "value"))
    abis = raw.folder / "contracts_abi.csv"
    before, _, after = abis.read_text().rpartition("indexed to")
    abis.write_text(f"{before}indexed {other_name}{after}")
    raw.add(1, 9, logs=2500)
    raw.add(10, logs=1, emitter=TOKENS[3])
    raw.start("--typed", *flags)
    transaction = raw.ch.value("SELECT transaction_hash FROM raw WHERE block_number = 10")
    wallet = f"0x{10:040x}"
    for query, most in [
        (f"kept WHERE transaction_hash = '{transaction}'", 2),
        (f"kept WHERE decoded_params['{other_name}'] = '{wallet}'", 2),
        (f"kept WHERE contract_address = '{TOKENS[3]}' AND block_number = 10", 4),
        (f"token__transfer WHERE tx_hash = '{transaction}'", 2),
        (f"token__transfer WHERE to = '{wallet}'", 2),
        (f"token__transfer WHERE address = '{TOKENS[3]}' AND block_number = 10", 4),
    ]:
        assert raw.ch.value(f"SELECT count() FROM {query}") == 1
        assert raw.ch.read_rows(f"SELECT * FROM {query}") <= most * 2048 + 100, query


@pytest.mark.parametrize("stored", ["kept", ""])
def test_typed_views_follow_the_folder(raw, stored):
    ch = raw.ch
    raw.list({TOKENS[0]: "value", TOKENS[1]: "wad"})
    raw.list_factory()
    raw.add(1)
    raw.add(2, logs=1, emitter=CHILD)
    raw.sync(
        "--logs",
        "raw",
        "--into",
        stored,
        "--typed",
        "--extra-columns",
        "contract_name,contract_type",
    )
    assert ch.rows(
        "SELECT address, value, toString(block_time), chain_id FROM token__transfer ORDER BY 1"
    ) == [[token, 1, "2025-01-01 00:20:00", 0] for token in TOKENS[:2]]
    assert ch.value("SELECT count() FROM pool__transfer") == 0
    raw.create_child(3)
    raw.sync()
    assert ch.rows("SELECT address, value FROM pool__transfer") == [[CHILD, 2]]
    assert ch.rows(
        "SELECT DISTINCT contract_name, contract_type FROM decoded_logs ORDER BY ALL"
    ) == [
        ["", "Pool"],
        ["Factory", ""],
        ["Token", ""],
    ]
    raw.list({})
    assert "Dropped 1 view: token__transfer" in raw.sync()
    raw.sync("--typed", "Factory")
    assert column(ch, r"SHOW TABLES LIKE '%\_\_%'") == ["factory__made"]
    assert "Dropped 1 view: factory__made" in raw.sync("--typed", "")
    ch.run("CREATE VIEW factory__made AS SELECT 42")
    assert "a view of your own" in raw.attempt("--typed").stderr
    assert ch.value("SELECT * FROM factory__made") == 42


def test_a_standard_names_the_columns_or_else_most_contracts(raw):
    raw.list(dict(zip(TOKENS, ["amount", "wad", "wad"], strict=False)))
    raw.add(1)
    raw.start("--typed")
    assert raw.ch.value("SELECT sum(wad) FROM token__transfer") == 3
    header = "address,contract_type,abi_source_address"
    raw.write("contracts_registry", header, f"{TOKENS[3]},Token,erc20")
    raw.sync()
    assert raw.ch.value("SELECT sum(value) FROM token__transfer") == 4


def test_typed_views_never_swap_two_parameters(raw):
    namings = [("from", "to", "value"), ("src", "dst", "wad"), ("to", "from", "value")]
    event = '"event Transfer(address indexed {}, address indexed {}, uint256 {})"'
    rows = (
        f"{token},{event.format(*names)},Token"
        for token, names in zip(TOKENS[:3], namings, strict=True)
    )
    raw.write("contracts_abi", "contract_address,abi_json,contract_name", *rows)
    raw.add(2)
    raw.start("--typed")
    query = """SELECT address, right(`from`, 1), right(`to`, 1)
        FROM token__transfer_ddf2{} ORDER BY 1"""
    assert raw.ch.rows(query.format("")) == [[token, "1", "2"] for token in TOKENS[:2]]
    assert raw.ch.rows(query.format("_2")) == [[TOKENS[2], "2", "1"]]


def test_the_manuals_rollups_hold_through_a_reorg_and_new_columns(raw):
    ch = raw.ch
    page = (ROOT / "docs" / "rollups.md").read_text().replace("events", "kept")
    blocks = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    recipes = [one.strip() for block in blocks for one in statements(block)]
    raw.write("contracts_registry", "address,abi_source_address", f"{TOKENS[1]},erc20")
    raw.add(1, 12)
    raw.start()
    ch.run("""ALTER TABLE kept ADD INDEX mine log_index TYPE set(9),
        ADD COLUMN day Date MATERIALIZED toDate(block_timestamp)""")
    for statement in recipes:
        ch.text(statement)
    queries = [one for one in recipes if one.startswith(("SELECT", "WITH"))]
    for flags in [[], ["--extra-columns", "signature"]]:
        raw.add(8, 9, logs=2, fork=raw.version)
        raw.sync(*flags)
        for query in queries:
            live = ch.rows(query.replace("kept", "decoded_logs")) if "kept" in query else None
            if live is not None:
                assert live and ch.rows(f"{query}, force_optimize_projection = 1") == live
        ch.run("SYSTEM REFRESH VIEW balances; SYSTEM WAIT VIEW balances")
        sent = ch.value("SELECT sum(toInt256(decoded_params['value'])) FROM decoded_logs")
        assert ch.rows("SELECT sumIf(balance, balance > 0), sum(balance) FROM balances")[0][1] == 0
        assert 0 < ch.value("SELECT sumIf(balance, balance > 0) FROM balances") <= sent
    definition = ch.value("SHOW CREATE kept")
    assert all(word in definition for word in ["INDEX mine", "`day` Date", "`signature`"])


def test_a_follower_keeps_up_with_rows_and_with_the_folder(raw):
    raw.add(1)
    raw.start()
    with subprocess.Popen(
        raw.command("--follow"), env={}, stdout=subprocess.PIPE, text=True
    ) as follower:
        try:
            assert follower.stdout.readline() == "Nothing to change.\n"
            raw.add(2)
            assert follower.stdout.readline() == "Stored 1 row in kept, up to block 2\n"
            raw.list(dict.fromkeys(TOKENS, "value"))
            eventually(lambda: raw.ch.value("SELECT count() FROM kept") == 8)
            raw.sync("--extra-columns", "signature")
            raw.add(3)
            eventually(lambda: raw.ch.value("SELECT countIf(signature != '') FROM kept") == 12)
        finally:
            follower.kill()


def test_the_table_of_release_2_is_migrated_and_answers_throughout(ch, url, tmp_path, on_write):
    raw = Raw(ch, url, tmp_path, ENGINES["replacing"])
    raw.add(1, 9)
    ch.run((ROOT / "tests" / "releases" / "stored_0.2.sql").read_text())
    raw.add(10)
    before, seen = raw.rows("kept"), []
    on_write(lambda: seen.append(raw.rows("kept")))
    raw.sync("--logs", "raw")
    assert len(before) == 11 and all(rows == before for rows in seen) and raw.same() == 10
    assert (
        ch.value("SELECT engine FROM system.tables WHERE database = database() AND name = 'kept'")
        == "MergeTree"
    )
    assert column(ch, "SHOW TABLES LIKE '%kept%'") == ["kept"]
    raw.add(11)


@pytest.mark.parametrize("name", ["raw", "decoded_logs", "factory_children", "abi_versions"])
def test_a_name_that_is_taken_is_refused(raw, name):
    assert "choose another name" in raw.attempt("--logs", "raw", "--into", name).stderr
    assert raw.ch.rows("SHOW TABLES") == [["raw"]]
