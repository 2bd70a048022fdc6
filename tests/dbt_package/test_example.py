"""The example project, as a user would run it."""

import json
import re
import shutil
import subprocess

import pytest

from chain import encode, insert, log, topic, transfer, word
from tests.support.clickhouse import ROOT, literal
from tests.support.dbt import PACKAGE, Project
from tests.support.sample import FACTORY, POOL_TEMPLATE
from tests.support.tables import create_raw_tables, load_sample

EXAMPLE = ROOT / "examples" / "dbt"


@pytest.fixture
def example(ch, tmp_path):
    shutil.copytree(
        EXAMPLE, tmp_path / "project", ignore=shutil.ignore_patterns("dbt_packages", "target")
    )
    return Project(ch, tmp_path / "project")


def test_seed_run_run_again_and_test(ch, example, tmp_path):
    load_sample(ch, tmp_path)
    for seed in ("event_signatures.csv", "function_signatures.csv"):
        assert (EXAMPLE / "seeds" / seed).read_text() == (tmp_path / seed).read_text()
    for table in ("logs", "transactions"):
        ch.run(f"""CREATE TABLE later_{table} ENGINE = Log AS
            SELECT * FROM {table} WHERE block_number > 150;
            ALTER TABLE {table} DELETE WHERE block_number > 150 SETTINGS mutations_sync = 1""")
    counts = """SELECT (SELECT count() FROM events), (SELECT count() FROM market_calls),
        (SELECT sum(swaps) FROM monthly_volume)"""
    for command in ("deps", "seed", "run"):
        example.dbt(command)
    assert ch.rows(counts) == [[3000, 300, 600]]
    for table in ("logs", "transactions"):
        ch.run(f"INSERT INTO {table} SELECT * FROM later_{table} UNION ALL SELECT * FROM {table}")
    example.dbt("run")
    assert ch.rows(counts) == [[4000, 400, 800]]
    assert len(example.dbt("test").nodes) == 5
    volume = """SELECT sum(-reinterpretAsInt256(reverse(unhex(left(data, 64)))))
        FROM (SELECT DISTINCT data FROM logs WHERE address LIKE '33%')"""
    assert ch.value("SELECT sum(volume) FROM monthly_volume") == ch.value(volume)


def test_the_models_in_the_manual(ch, example, tmp_path):
    load_sample(ch, tmp_path)
    blocks = re.findall(r"```jinja\n(.*?)```", (ROOT / "docs" / "dbt.md").read_text(), re.DOTALL)
    for number, block in enumerate(blocks):
        example.write(f"models/manual_{number}.sql", block)
    for command in ("deps", "build"):
        example.dbt(command)
    assert [ch.value(f"SELECT count() FROM manual_{n}") for n in range(len(blocks))] == [
        800,
        2799,
        1,
    ]


def test_the_factory_file_of_sync_and_a_pool_that_the_registry_missed(ch, example, tmp_path):
    load_sample(ch, tmp_path)
    columns = "factory_address,creation_event_name,child_address_param,child_abi_source_address"
    factories = f"{columns}\n{FACTORY},PoolCreated,pool,{POOL_TEMPLATE}\n"
    example.write("seeds/contracts_factory_registry.csv", factories)
    created = f"address = '{FACTORY[2:]}'"
    ch.run(f"""CREATE TABLE creation ENGINE = Log AS SELECT * FROM logs WHERE {created};
        ALTER TABLE logs DELETE WHERE {created} SETTINGS mutations_sync = 1""")
    for command in ("deps", "seed"):
        example.dbt(command)
    example.dbt("run", "--select", "+registry")
    ch.run("INSERT INTO logs SELECT * FROM creation")
    for models, swaps in [("events", 0), ("+events", 800)]:
        example.dbt("run", "--select", models)
        assert ch.value("SELECT countIf(event_name = 'Swap') FROM events") == swaps


def test_installs_from_git_with_a_subdirectory(example, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(PACKAGE, repository / "sql" / "dbt")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-qb", "main"], ["add", "."], [*identity, "commit", "-qm", "package"]):
        subprocess.run(["git", *command], cwd=repository, check=True)
    package = {"git": f"file://{repository}", "subdirectory": "sql/dbt", "revision": "main"}
    example.write("packages.yml", json.dumps({"packages": [package]}))
    example.dbt("deps")
    assert "evm_decode_example.events" in example.dbt("ls").output


def test_on_the_gnosis_seeds(ch, example, corpus):
    for name in (
        "event_signatures",
        "function_signatures",
        "contracts_whitelist",
        "contracts_factory_registry",
    ):
        shutil.copyfile(corpus / "gnosis" / f"{name}.csv", example.folder / "seeds" / f"{name}.csv")
    whitelist = literal(corpus / "gnosis" / "contracts_whitelist.csv")
    seed = f"file({whitelist}, CSVWithNames, 'address String, contract_type String')"
    pool = ch.value(
        f"SELECT min(address) FROM {seed} WHERE contract_type = 'UniswapV3Pool'"
    ).lower()
    create_raw_tables(ch)
    types = "int256,int256,uint160,uint128,int24"
    swap = log(
        101,
        0,
        pool,
        [topic(f"Swap(address,address,{types})"), word(1), word(2)],
        encode(types, -7, 8, 9, 10, -11),
    )
    insert(ch, "logs", swap, transfer(101, 1, pool, 1))
    for command in ("deps", "seed", "run"):
        example.dbt(command)
    assert ch.rows("SELECT pool, swaps, volume FROM monthly_volume") == [[pool[2:], 1, 7]]
    assert ch.value("SELECT count() FROM events") == 2


def test_compiles_on_a_fresh_target(ch, example):
    for command in (["deps"], ["compile"], ["docs", "generate"]):
        example.dbt(*command)
    assert (example.folder / "target" / "catalog.json").exists()
