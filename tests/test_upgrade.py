"""A database that release 0.1 made gives the same rows after each step of an upgrade."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.clickhouse import ROOT, TARGET, evm_decode, install
from tests.support.dbt import Project
from tests.support.sample import FACTORY, POOL_TEMPLATE
from tests.support.tables import insert_file, load_sample

RELEASE = "3624651"
VIEWS = ["sql", "views", "--logs", "logs", "--transactions", "transactions"]
QUERIES = [
    "SELECT * FROM decoded_logs",
    "SELECT * FROM decoded_logs_by_block(from_block = 2, to_block = 5)",
    "SELECT * FROM decoded_calls_by_time(from_time = '2025-01-02', to_time = '2025-01-09')",
    "SELECT * FROM decode_coverage",
    "SELECT * FROM factory_children",
    "SELECT * FROM market__order_filled",
    "SELECT * FROM pool__swap",
    "SELECT * FROM own_view",
]


@pytest.fixture(scope="module")
def release():
    """That release's tree and program, from the repository's history."""
    tree = TARGET / f"release-{RELEASE}"
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE}")
    tree.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=tree, check=True)
    if built := os.environ.get("EVM_DECODE_RELEASED_BINARY"):
        return tree, Path(built)
    # Built like the programs of `.ci/check-package`, whose compiled dependencies it shares.
    build = ["cargo", "install", "--quiet", "--locked", "--debug", "--force", "--path", tree]
    build += ["--root", tree, "--target-dir", TARGET]
    subprocess.run(build, check=True, env=os.environ | {"CARGO_PROFILE_DEV_DEBUG": "0"})
    return tree, tree / "bin" / "evm-decode"


@pytest.fixture
def released(ch, release):
    """Runs the old program, which is also the installed one until the test ends."""

    def run(*arguments):
        return subprocess.check_output([release[1], *arguments], text=True)

    def use(config_written_at):
        # ClickHouse looks for a change of whole seconds.
        os.utime(ch.udfs / "evm_decode_function.xml", (config_written_at,) * 2)
        ch.run("SYSTEM RELOAD FUNCTIONS")

    run("install", "--config-dir", ch.udfs, "--scripts-dir", ch.udfs, "--wire", ch.wire)
    use(1000)
    ch.run(run("sql", "functions"))

    def upgrade_program():
        install(ch.udfs, ch.wire)
        use(2000)

    yield run, upgrade_program
    upgrade_program()
    ch.run(evm_decode("sql", "functions"))


def test_step_by_step(ch, release, released, tmp_path):
    old, upgrade_program = released
    load_sample(ch, tmp_path)
    ch.run(old("sql", "registry"))
    old("signatures", tmp_path / "contracts_abi.csv", "--out-dir", tmp_path / "old")
    for table in ("event_signatures", "function_signatures"):
        insert_file(ch, table, tmp_path / "old" / f"{table}.csv", "CSVWithNames")
    ch.run(f"""INSERT INTO contracts_factory_registry VALUES
        ('{FACTORY}', '', 'PoolCreated', 'pool', 'Pool', '{POOL_TEMPLATE}', '', '')""")
    typed = [
        ["sql", "events", n, tmp_path / f"{n}.abi", "--logs", "logs"] for n in ("market", "pool")
    ]
    for command in [VIEWS, *typed]:
        ch.run(old(*command))
    ch.run("""CREATE VIEW own_view AS SELECT evm_decode_call(input, 'transfer(address,uint256)')
        FROM transactions""")

    def results():
        return [sorted(ch.text(query, "TSVWithNamesAndTypes").splitlines()) for query in QUERIES]

    expected = results()
    assert min(map(len, expected)) > 2
    for step in [
        upgrade_program,
        lambda: ch.run(evm_decode("sql", "functions")),
        lambda: ch.run(evm_decode("sql", "registry")),
        lambda: [ch.run(evm_decode(*command)) for command in [VIEWS, *typed]],
    ]:
        step()
        assert results() == expected

    project = Project(ch, release[0] / "examples" / "dbt")
    project.write("packages.yml", "packages: [{local: ../../sql/dbt}]")
    for seed in ("event_signatures", "function_signatures", "contracts_factory_registry"):
        ch.run(f"DROP TABLE {seed}")
    for command in ("deps", "build"):
        project.dbt(command)
    assert ch.rows("SELECT count(), countIf(error = '') FROM events") == [[4000, 3999]]
