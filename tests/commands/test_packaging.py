"""What ships beside the program: the dbt package, completions, manual pages and Docker's files."""

import re
import shlex
import subprocess
from xml.etree import ElementTree

from tests.support.clickhouse import ROOT

PACKAGE = ROOT / "sql" / "dbt"


def files(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_the_dbt_package_is_written_whole(cli, tmp_path):
    printed = cli("dbt-package").stdout
    assert printed.endswith('packages:\n  - local: "vendor/evm_decode"\n')
    assert files(tmp_path / "vendor/evm_decode") == files(PACKAGE)


def test_an_upgrade_leaves_no_old_macro(cli, tmp_path):
    cli("dbt-package", "a b")
    (tmp_path / "a b/macros/retired.sql").write_text("old")
    assert cli("dbt-package", "a b").returncode == 0
    assert files(tmp_path / "a b") == files(PACKAGE)


def test_a_users_own_project_is_not_overwritten(cli, tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: evm_decode_mine\n")
    before = files(tmp_path)
    result = cli("dbt-package", ".")
    assert (result.returncode, files(tmp_path)) == (1, before)
    assert "holds other files" in result.stderr


def test_bash_completes_a_command(cli):
    script = f"""{cli("completions", "bash").stdout}
        COMP_WORDS=(evm-decode sig) COMP_CWORD=1
        "$(complete -p evm-decode | grep -o '_evm[^ ]*')" evm-decode sig evm-decode
        echo $COMPREPLY"""
    assert subprocess.check_output(["bash"], input=script, text=True) == "signatures\n"


def test_every_manual_page_that_is_named_is_written(cli, tmp_path):
    page = cli("man", env={"CLICKHOUSE_PASSWORD": "secret"}).stdout
    assert cli("man", "man1", env={"CLICKHOUSE_PASSWORD": "secret"}).returncode == 0
    pages = {path.name: text for path, text in files(tmp_path / "man1").items()}
    named = {f"{name}.1" for name in re.findall(r"(evm-decode\S+)\(1\)", page.replace("\\-", "-"))}
    assert "evm-decode-check.1" in named and named <= set(pages)
    assert not any(b"secret" in text for text in pages.values())


def test_the_image_installs_where_its_server_looks(cli, tmp_path):
    [command] = re.findall(r"RUN evm-decode (install .*) \\", (ROOT / "Dockerfile").read_text())
    assert cli(*shlex.split(command.replace(" /", " ./"))).returncode == 0
    scripts = ElementTree.parse(ROOT / "deploy/user_scripts.xml").findtext("user_scripts_path")
    assert not scripts.startswith("/var/lib/clickhouse")
    assert (tmp_path / scripts.lstrip("/") / "evm-decode").is_file()
    assert (tmp_path / "etc/clickhouse-server/evm_decode_function.xml").is_file()
