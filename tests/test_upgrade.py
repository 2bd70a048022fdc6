"""What earlier releases stored opens whole.

Each folder of `tests/releases` has what that release wrote: its CSV files, and in `database.sql`
its registry tables and a user's own view, as ClickHouse stored them. `own_view.tsv` is what that
view gave then.
"""

import shutil

import pytest

from chain import create
from tests.support.clickhouse import ROOT, evm_decode
from tests.support.tables import load_sample

DECODED = {
    """SELECT event_name, count(), countIf(error = '') FROM decoded_logs
        GROUP BY event_name ORDER BY event_name""": [
        ["", 1, 0],
        ["OrderFilled", 400, 400],
        ["PoolCreated", 1, 1],
        ["Swap", 800, 800],
        ["Transfer", 2799, 2799],
    ],
    "SELECT function_name, count() FROM decoded_calls GROUP BY function_name ORDER BY 1": [
        ["fill", 400],
        ["transfer", 2800],
    ],
}
TABLES = ["--logs", "logs", "--transactions", "transactions"]


@pytest.fixture(params=["0.1", "0.2", "0.3"])
def release(request, ch, tmp_path):
    (tmp_path / "sample").mkdir()
    load_sample(ch, tmp_path / "sample")
    return shutil.copytree(ROOT / "tests" / "releases" / request.param, tmp_path / "release")


def assert_decodes(ch):
    assert {query: ch.rows(query) for query in DECODED} == DECODED


def sync(cli, ch, folder):
    done = cli("sync", "--url", ch.url, "--dir", folder, *TABLES)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_users_own_view_gives_the_same_rows(ch, release):
    ch.run((release / "database.sql").read_text())
    assert ch.text("SELECT * FROM own_view") == (release / "own_view.tsv").read_text()


def test_new_views_read_the_old_registry(ch, release):
    ch.run((release / "database.sql").read_text())
    ch.run(evm_decode("sql", "registry"))
    create(ch, "views", *TABLES, only="decoded_(logs|calls)")
    assert_decodes(ch)


def test_a_sync_of_the_old_folder_changes_no_row_of_the_old_registry(ch, cli, release):
    ch.run((release / "database.sql").read_text())
    names = ["contracts_abi", "event_signatures", "function_signatures"]

    def registry():
        tables = [*names, "contracts_factory_registry"]
        query = "SELECT * EXCEPT ('^chain_id$') FROM {} FINAL"
        return [sorted(ch.rows(query.format(table))) for table in tables]

    before = registry()
    sync(cli, ch, release)
    assert registry() == before
    assert_decodes(ch)


def test_the_old_folder_fills_a_new_database(ch, cli, release):
    sync(cli, ch, release)
    assert_decodes(ch)


@pytest.mark.parametrize("release", ["0.3"], indirect=True)
def test_the_old_tables_take_chains_and_still_know_their_rows(ch, cli, release):
    ch.run((release / "database.sql").read_text())
    planned = cli("sync", "--url", ch.url, "--dir", release, "--dry-run")
    assert planned.returncode == 0 and " row" not in planned.stdout, planned.stderr
    coin = "0x" + "ab" * 20
    rows = f"{coin},Coin,erc20,1\n{coin},Coin,erc20,10\n"
    (release / "contracts_registry.csv").write_text(
        f"address,contract_type,abi_source_address,chain_id\n{rows}"
    )
    assert "Removed 1 row from contracts_registry" in sync(cli, ch, release)
    assert ch.rows("SELECT chain_id FROM contracts_registry FINAL ORDER BY 1") == [[1], [10]]
    assert ch.rows("SELECT count(), sum(notEmpty(warnings)) FROM token__transfer") == [[2799, 0]]
