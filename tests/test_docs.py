"""Runs the examples in the manual on the demo's data."""

import re
import shlex
import subprocess
import sys

import pytest

from sandbox.clickhouse import BINARY, ROOT, evm_decode, statements
from sandbox.tables import create_sample_views, load_sample

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sql|sh)\n(.*?)^```\n(?:```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


@pytest.fixture
def file_server(tmp_path):
    command = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http://[\d.:]+", server.stdout.readline()).group()
        server.terminate()


def run_commands(ch, block):
    for line in block.splitlines():
        command, *pipe = re.split(r" [|>] ", line)
        if not command.startswith("evm-decode "):
            continue
        arguments = shlex.split(command)[1:]
        # A fetch would reach the real explorers, so its arguments are only parsed.
        printed = evm_decode(*arguments, *["--help"] * ("fetch" in arguments))
        if pipe == ["clickhouse client"]:
            ch.run(printed)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples(ch, page, tmp_path, monkeypatch, file_server):
    monkeypatch.chdir(tmp_path)
    load_sample(ch, tmp_path)
    if page.name == "new-protocol.md":
        for made_by_the_page in tmp_path.glob("*.csv"):
            made_by_the_page.unlink()
    else:
        create_sample_views(ch, tmp_path)
    for language, block, expected in BLOCK.findall(page.read_text()):
        if language == "sh":
            run_commands(ch, block)
            continue
        queries = statements(block.replace("https://example.com", file_server))
        *_, last = (ch.text(query, "TSVRaw") for query in queries)
        assert last == (expected or last), block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [text.lower().strip("`").replace(" ", "-") for text in headings]


def test_the_removal_command_drops_every_function():
    [line] = re.findall(
        r"^evm-decode (.*DROP.*) \| click", (ROOT / "docs/operations.md").read_text(), re.M
    )
    drops = subprocess.check_output(f"{shlex.quote(str(BINARY))} {line}", shell=True, text=True)
    created = re.findall(r"FUNCTION (\S+) AS", evm_decode("sql", "functions"))
    assert drops.splitlines() == [f"DROP FUNCTION IF EXISTS {name};" for name in created]


def test_the_demo():
    printed = subprocess.check_output([sys.executable, "-m", "examples.demo"], cwd=ROOT, text=True)
    for shown in ["│ amount0      │ -", '{"memo":', "data_too_short: parameter `value`", "UInt256"]:
        assert shown in printed
