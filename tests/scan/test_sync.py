"""`sync` brings a database in step with a folder, and touches nothing else."""

import os

import pytest
from nodes import TOKENS, TRANSFER, word

from tests.support.clickhouse import BINARY, literal

TOKEN, OTHER, _ = TOKENS
ABI = "event Transfer(address indexed from, address indexed to, uint256 {})"


@pytest.fixture
def sync(ch, cli, url):
    """A table of logs, with a transfer of each token."""
    ch.run("""CREATE TABLE raw (block_number UInt64, transaction_index UInt32, log_index UInt32,
        transaction_hash String, address String, topic0 String, topic1 String, topic2 String,
        topic3 String, data String) ENGINE = MergeTree ORDER BY block_number""")
    words = [f"0x{value.hex()}" for value in (TRANSFER, word(1), word(2), word(7))]
    for block, token in enumerate(TOKENS):
        row = [block, 0, 0, words[1], token, *words[:3], "", words[3]]
        ch.run(f"INSERT INTO raw VALUES ({', '.join(map(literal, row))})")

    def run(*args, succeeds=True):
        done = cli("sync", "--url", url, "--logs", "raw", *args)
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stdout if succeeds else done.stderr

    return run


def write_abi(folder, name, address=TOKEN):
    rows = f'contract_address,abi_json\n{address},"{ABI.format(name)}"\n'
    (folder / "contracts_abi.csv").write_text(rows)


def names(ch):
    query = "SELECT contract_address, mapKeys(decoded_params)[3] FROM decoded_logs ORDER BY 1"
    return dict(ch.rows(query))


def test_it_says_what_it_changes_and_then_has_nothing_to_do(ch, sync, tmp_path):
    write_abi(tmp_path, "amount")
    (tmp_path / "contracts_registry.csv").write_text(
        f"\ufeffMine\r\nAddress;ABI source address;is_dynamic\r\n{OTHER.upper()};ERC-20;FALSE\r\n"
    )
    (tmp_path / "abi_versions.csv").write_text(f"address,abi_source_address\n{TOKENS[2]},{TOKEN}")
    planned = sync("--dry-run")
    assert ch.rows("SHOW TABLES") == [["raw"]]
    done = sync()
    assert "Added 1 row to event_signatures" in done and "decoded_logs" in done
    assert planned == done.replace("Created", "Would create").replace("Added", "Would add")
    assert names(ch) == {TOKEN: "amount", OTHER: "value", TOKENS[2]: "amount"}
    assert sync() == "Nothing to change.\n"
    ch.run("CREATE OR REPLACE VIEW decoded_logs AS SELECT 1")
    ch.run("CREATE OR REPLACE FUNCTION evm_decode_call AS (a, b) -> 1")
    assert "Replaced 1 function: evm_decode_call" in sync()
    assert len(names(ch)) == 3


def test_flags_hold_until_they_are_changed_or_reset(ch, cli, sync, url, tmp_path):
    def extra_columns():
        return {row[0] for row in ch.rows("DESCRIBE decoded_logs")} & {"signature", "chain_id"}

    write_abi(tmp_path, "amount")
    sync("--all-contracts", "--extra-columns", "signature")
    assert cli("sync", "--url", url).stdout == "Nothing to change.\n"
    planned = sync("--extra-columns", "chain_id", "--dry-run")
    assert "--extra-columns" in planned and "decoded_logs" in planned
    assert extra_columns() == {"signature"}
    sync("--extra-columns", "chain_id")
    assert (extra_columns(), len(names(ch))) == ({"chain_id"}, 3)
    sync("--reset")
    assert (extra_columns(), names(ch)) == (set(), {TOKEN: "amount"})
    assert sync() == "Nothing to change.\n"


def test_another_folder_cannot_remove_contracts_unasked(ch, sync, tmp_path):
    write_abi(tmp_path, "amount")
    sync()
    other = tmp_path / "other"
    other.mkdir()
    write_abi(other, "theirs", OTHER)
    assert "--reset" in sync("--dir", other, succeeds=False)
    assert names(ch) == {TOKEN: "amount"}
    sync("--dir", other, "--reset")
    assert names(ch) == {OTHER: "theirs"}


def test_a_corrected_abi_replaces_its_own_rows_and_no_others(ch, sync, tmp_path, on_write):
    write_abi(tmp_path, "wrong")
    sync()
    ch.run(f"""INSERT INTO event_signatures (contract_address, event_name, signature, params)
        VALUES ('{TOKEN}', 'ByHand', 'ab', '[]');
        INSERT INTO contracts_registry (address, abi_source_address) VALUES ('{OTHER}', 'erc20')""")
    seen = set()
    on_write(lambda: seen.add(names(ch)[TOKEN]))
    write_abi(tmp_path, "right")
    assert "Removed 1 row from event_signatures" in sync()
    assert seen == {"wrong", "right"}
    assert names(ch) == {TOKEN: "right", OTHER: "value"}
    on_write(lambda: None)
    write_abi(tmp_path, "moved", TOKENS[2])
    sync()
    kept = ch.rows("SELECT contract_address, event_name FROM event_signatures ORDER BY 1")
    assert kept == [[TOKEN, "ByHand"], [TOKENS[2], "Transfer"]]


def test_a_kill_after_any_write_is_mended_by_the_next_run(ch, sync, url, tmp_path, killed):
    write_abi(tmp_path, "first")
    sync()
    for write in range(1, 8):
        write_abi(tmp_path, f"name{write}")
        assert killed([BINARY, "sync", "--url", url], write, cwd=tmp_path)
    write_abi(tmp_path, "last")
    sync()
    assert names(ch) == {TOKEN: "last"}
    assert ch.rows("SELECT count() FROM event_signatures, contracts_abi") == [[1]]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("other.csv", "", "has no contracts_abi.csv"),
        ("contracts_abi.csv", "", "contracts_abi.csv is empty"),
        ("contracts_registry.csv", "\ufeff\r\n", "contracts_registry.csv is empty"),
        (
            "contracts_registry.csv",
            f"{TOKEN},T\naddress,contract_type",
            "line 1 is above the header",
        ),
        ("contracts_registry.csv", f'address,note\n{TOKEN},"a\n{OTHER},b', "is a quote missing"),
        ("abi_versions.csv", "address,to_block,To Block", "two columns are named to_block"),
        ("contracts_abi.csv", f"contract_address,abi_json\n{TOKEN},[oops", "line 2"),
        ("contracts_registry.csv", "address\n0x12", "line 2: address"),
        ("contracts_registry.csv", f"address,abi_source_address\n{TOKEN},erc21", '"erc21"'),
        ("abi_versions.csv", f"address,from_block,to_block\n{TOKEN},9,1", "above to_block"),
    ],
)
def test_a_bad_folder_changes_nothing(ch, sync, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in sync(succeeds=False)
    assert ch.rows("SHOW TABLES") == [["raw"]]


def test_a_server_without_the_udf_is_told_what_to_run(ch, sync, tmp_path):
    write_abi(tmp_path, "amount")
    declarations = {path: path.read_bytes() for path in ch.udfs.glob("*.xml")}
    try:
        for path in declarations:
            path.write_text("<functions/>")
            # ClickHouse looks for a change of whole seconds.
            os.utime(path, (1000, 1000))
        ch.run("SYSTEM RELOAD FUNCTIONS")
        assert "evm-decode install" in sync(succeeds=False)
    finally:
        for path, text in declarations.items():
            path.write_bytes(text)
        ch.run("SYSTEM RELOAD FUNCTIONS")
    assert ch.rows("SHOW TABLES") == [["raw"]]


def test_a_real_registry_is_loaded_once(ch, sync, corpus):
    sync("--dir", corpus / "gnosis")
    assert ch.value("SELECT uniqExact(contract_address) FROM event_signatures") > 100
    assert sync("--dir", corpus / "gnosis") == "Nothing to change.\n"


@pytest.mark.parametrize("name", ["decoded_logs", "factory_children", "decode_coverage_by_time"])
def test_a_table_with_the_name_of_a_view_is_kept(ch, sync, tmp_path, name):
    write_abi(tmp_path, "amount")
    ch.run(f"CREATE TABLE {name} ENGINE = Memory AS SELECT 7 AS mine")
    assert f"{name} is a table" in sync(succeeds=False)
    assert ch.value(f"SELECT mine FROM {name}") == 7


def test_a_stored_table_cannot_take_the_name_of_a_view(sync, tmp_path):
    write_abi(tmp_path, "amount")
    sync()
    assert "choose another name" in sync("--into", "factory_children", succeeds=False)
    sync("--into", "decoded_logs", "--extra-columns", "signature", succeeds=False)
    assert sync() == "Nothing to change.\n"


def test_files_that_were_joined_with_their_byte_order_marks(ch, sync, tmp_path):
    files = [f'\ufeffaddress,note\r\n{token},"see\r\n{OTHER}"\r\n' for token in (TOKEN, OTHER)]
    (tmp_path / "contracts_registry.csv").write_text("".join(files))
    sync()
    assert sorted(ch.rows("SELECT address FROM contracts_registry")) == [[TOKEN], [OTHER]]


FACTORIES = f"factory_address,creation_event_name,child_address_param\n{TOKEN},"


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("contracts_registry", f"address,abi_source_address,note\n{TOKEN},,mine", ""),
        ("contracts_factory_registry", f"{FACTORIES}transfer,to", 'the event "transfer"'),
        ("contracts_factory_registry", f"{FACTORIES}Transfer,amount", "is no address"),
        ("contracts_factory_registry", f"{FACTORIES}Transfer,to.pool", "is no address"),
    ],
)
def test_a_file_that_cannot_do_what_it_means_gets_a_warning(
    cli, ch, url, tmp_path, name, text, warning
):
    write_abi(tmp_path, "amount")
    (tmp_path / f"{name}.csv").write_text(text)
    done = cli("sync", "--url", url, "--dry-run")
    assert done.returncode == 0 and warning in done.stderr
    assert ("warning" in done.stderr) == bool(warning)
