import json
import shutil

import pytest

from tests.support.dbt import PACKAGE, Project

TABLES = ["logs", "transactions", "traces", "raw_logs", "raw_traces"]
SEEDS = [
    "event_signatures",
    "function_signatures",
    "contracts_registry",
    "contracts_factory_registry",
]


class Models(Project):
    """Has the wrapper macros, and reads the registry's tables where a user would have seeds."""

    def add(self, **models):
        for name, sql in models.items():
            self.write(f"models/{name}.sql", sql)

    def add_tests(self, **tests):
        models = [{"name": name, "data_tests": listed} for name, listed in tests.items()]
        self.write("models/tests.yml", json.dumps({"models": models}))


@pytest.fixture
def project(warehouse, tmp_path):
    project = Models(warehouse, tmp_path)
    config = {"name": "user", "profile": "evm_decode_example", "models": {"+materialized": "table"}}
    project.write("dbt_project.yml", json.dumps(config))
    source = {
        "name": "execution",
        "schema": project.database,
        "tables": [{"name": n, "config": {"event_time": "block_timestamp"}} for n in TABLES],
    }
    project.write("models/sources.yml", json.dumps({"sources": [source]}))
    for seed in SEEDS:
        # It is never loaded: it only lets ref find the table of that name.
        project.write(f"seeds/{seed}.csv", "unused\n")
    shutil.copytree(PACKAGE / "wrappers", tmp_path / "macros")
    (tmp_path / "dbt_packages").mkdir()
    (tmp_path / "dbt_packages" / "evm_decode").symlink_to(PACKAGE)
    return project
