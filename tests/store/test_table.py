"""The stored table as its users meet it: look-ups, rollups, typed views and upgrades."""

import pytest
from raw import CHILD, ENGINES, TOKENS, Raw, eventually

from chain import column
from tests.support.clickhouse import ROOT


@pytest.mark.parametrize(("flags", "other_name"), [(["--hex-text=false"], "to"), ([], "dst")])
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


def test_no_typed_view_is_empty_while_its_contract_gets_another_name(raw, on_write):
    raw.add(1, 3)
    raw.start("--typed")
    abis, seen = raw.folder / "contracts_abi.csv", set()
    abis.write_text(abis.read_text().replace(",Token", ",Coin"))

    def count_rows():
        for view in column(raw.ch, "SHOW TABLES LIKE '%__transfer'"):
            seen.add((view, raw.ch.value(f"SELECT count() FROM {view}")))

    assert "token__transfer" in raw.sync("--dry-run")
    on_write(count_rows)
    assert "token__transfer" in raw.sync()
    assert seen == {("token__transfer", 3), ("coin__transfer", 3)}


def test_a_column_that_a_projection_needs_is_named_before_its_flag_is_remembered(raw):
    raw.add(1, 3)
    raw.start("--extra-columns", "signature,contract_name")
    raw.ch.run(
        "ALTER TABLE kept ADD PROJECTION mine (SELECT signature, count() GROUP BY signature)"
    )
    refused = raw.attempt("--extra-columns", "contract_name").stderr
    assert "PROJECTION mine of kept needs the column signature" in refused
    assert raw.sync() == "Nothing to change.\n"
    raw.sync("--extra-columns", "signature")
    assert raw.same() == 3 and "PROJECTION mine" in raw.ch.value("SHOW CREATE kept")


def test_a_table_that_is_no_longer_kept_is_named(raw):
    raw.add(1, 3)
    raw.start()
    assert "kept would no longer be kept" in raw.sync("--into", "other", "--dry-run")
    assert "kept is no longer kept" in raw.sync("--into", "other")
    raw.add(4)
    raw.sync("--into", "kept")
    assert raw.same() == 4


def test_a_follower_keeps_up_with_rows_and_with_the_folder(raw):
    raw.add(1)
    raw.start()
    with raw.following() as says:
        says("Nothing to change.")
        raw.add(2)
        assert says("Stored") == "Stored 1 row in kept, up to block 2\n"
        raw.list(dict.fromkeys(TOKENS, "value"))
        eventually(lambda: raw.ch.value("SELECT count() FROM kept") == 8)
        raw.sync("--extra-columns", "signature")
        raw.add(3)
        eventually(lambda: raw.ch.value("SELECT countIf(signature != '') FROM kept") == 12)


def test_the_table_of_release_2_is_migrated(ch, url, tmp_path):
    raw = Raw(ch, url, tmp_path, ENGINES["replacing"])
    raw.add(1, 9)
    ch.run((ROOT / "tests" / "releases" / "stored_0.2.sql").read_text())
    raw.add(10)
    raw.sync("--logs", "raw")
    assert raw.same() == 10
    assert (
        ch.value("SELECT engine FROM system.tables WHERE database = database() AND name = 'kept'")
        == "MergeTree"
    )
    assert column(ch, "SHOW TABLES LIKE '%kept%'") == ["kept"]
    raw.add(11)


def test_the_table_of_release_3_opens_whole_and_gets_the_cures(ch, url, tmp_path, on_write):
    raw = Raw(ch, url, tmp_path, ENGINES["replacing"])
    raw.add(1, 9)
    ch.run((ROOT / "tests" / "releases" / "stored_0.3.sql").read_text())
    # That release deleted so, and a projection that is added afterwards counts the rows.
    ch.run("""INSERT INTO kept SELECT * REPLACE (99 AS block_number) FROM kept;
        OPTIMIZE TABLE kept FINAL; DELETE FROM kept WHERE block_number = 99;
        ALTER TABLE kept ADD PROJECTION mine (SELECT event_name, count() GROUP BY event_name)""")
    raw.alter("kept", "MATERIALIZE PROJECTION mine")
    before, seen = raw.rows("kept"), []
    assert "Would" in raw.sync("--dry-run")
    on_write(lambda: seen.append(raw.rows("kept")))
    raw.sync()
    assert len(before) == 10 and all(rows == before for rows in seen) and raw.same() == 9
    assert ch.rows("SELECT event_name, count() FROM kept GROUP BY event_name") == [["Transfer", 9]]
    assert ch.value("SELECT sum(value) FROM token__transfer") == 9
    definition = ch.value("SHOW CREATE kept")
    assert "old_parts_lifetime = 0" in definition and "PROJECTION mine" in definition
    raw.add(9, 10, fork=1)
    raw.sync()
    assert raw.same() == 10 and "kept equals its view" in raw.sync("--verify")


@pytest.mark.parametrize("name", ["raw", "decoded_logs", "factory_children", "abi_versions"])
def test_a_name_that_is_taken_is_refused(raw, name):
    assert "choose another name" in raw.attempt("--logs", "raw", "--into", name).stderr
    assert raw.ch.rows("SHOW TABLES") == [["raw"]]
