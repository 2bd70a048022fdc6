"""Runs the examples in the manual on the demo's data."""

import re
import shlex
import subprocess
import sys

import pytest

from manual import BLOCK, Reader
from tests.support.clickhouse import BINARY, ROOT, evm_decode
from tests.support.tables import create_sample_views, load_sample

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def reader(ch, url, file_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(ch, url, file_server)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples(ch, reader, page, tmp_path):
    load_sample(ch, tmp_path)
    if page.name == "new-protocol.md":
        for made_by_the_page in tmp_path.glob("*.csv"):
            made_by_the_page.unlink()
    else:
        create_sample_views(ch, tmp_path)
    reader.follow(page.read_text())


@pytest.mark.parametrize(
    ("language", "block", "shown"),
    [
        ("sql", "SELECT 1", None),
        ("sql", "SELECT 1", "2"),
        ("sql", "SELECT 1 WHERE 0", "1"),
        ("sh", "evm-decode decode 0x12345678", "{}"),
        ("sh", "evm-decode signatures missing.csv --out-dir .", None),
        ("sh", "evm-decode abi fetch \\\n    --no-such-flag", None),
        ("sh", "sudo evm-decode install --no-such-flag", None),
        ("sh", "cat logs.json | evm-decode decode --no-such-flag", None),
    ],
)
def test_a_wrong_example_fails(reader, language, block, shown):
    page = f"```{language}\n{block}\n```\n" + (f"```text\n{shown}\n```\n" if shown else "")
    with pytest.raises(AssertionError):
        reader.follow(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ]


def test_the_removal_command_drops_every_function():
    [line] = re.findall(
        r"^evm-decode (.*DROP.*) \| click", (ROOT / "docs/install.md").read_text(), re.M
    )
    drops = subprocess.check_output(f"{shlex.quote(str(BINARY))} {line}", shell=True, text=True)
    created = re.findall(r"FUNCTION (\S+) AS", evm_decode("sql", "functions"))
    assert drops.splitlines() == [f"DROP FUNCTION IF EXISTS {name};" for name in created]


def test_the_demo():
    printed = subprocess.check_output([sys.executable, "-m", "examples.demo"], cwd=ROOT, text=True)
    for shown in ["│ amount0      │ -", '{"memo":', "data_too_short: parameter `value`", "UInt256"]:
        assert shown in printed
