"""`signatures` and `abi add`."""

import csv
import io
import json
import shutil

import pytest

from chain import PAY, TRANSFER, address, topic
from tests.support.clickhouse import ROOT
from tests.support.dbt import Project

csv.field_size_limit(2**30)
SEEDS = ["event_signatures.csv", "function_signatures.csv", "error_signatures.csv"]
HEADER = ["contract_address", "implementation_address", "abi_json", "contract_name"]
OLD_ABI = [{"name": "get", "constant": True, "inputs": [{"name": "n", "type": "uint"}]}]
ROWS = [
    [address(1), "", json.dumps(OLD_ABI, indent=1), 'Café; "A", B'],
    [address(0), address(9), TRANSFER, "T"],
]


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def signatures(cli, tmp_path):
    def run(content):
        (tmp_path / "c.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("signatures", "c.csv", "--out-dir", "out")

    return run


@pytest.fixture
def seeds(tmp_path):
    return lambda: {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}


CLEAN = table([HEADER, *ROWS])


def test_the_rows(signatures, tmp_path):
    assert signatures(CLEAN).returncode == 0
    [event], [function], [] = (read(tmp_path / "out" / seed) for seed in SEEDS)
    assert list(event.values())[:6] == [
        address(0),
        address(9),
        "T",
        "Transfer",
        topic("Transfer(address,address,uint256)"),
        "0",
    ]
    assert json.loads(event["non_indexed_params"]) == [
        {"name": "value", "type": "uint256", "position": 3, "indexed": False}
    ]
    assert list(function.values())[2:] == [
        *[ROWS[0][3], "get", topic("get(uint256)")[:8], "view"],
        *['[{"name": "n", "type": "uint256", "position": 1}]', "[]"],
    ]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + table([HEADER, *ROWS], delimiter=";", lineterminator="\r\n"),
        "sep=;\n" + table([HEADER, *ROWS], delimiter=";"),
        table([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
        table(
            [
                ["Our contracts, 2025"],
                [],
                [" Contract Address", *map(str.upper, HEADER[1:])],
                ["", ""],
                *ROWS,
                [],
            ]
        ),
        table([row[::-1] for row in [HEADER, *ROWS[::-1], HEADER, ROWS[0]]], quoting=csv.QUOTE_ALL),
        CLEAN.replace(address(1), f" {address(1)[2:]} "),
    ],
    ids=["excel", "sep line", "utf-16", "title", "reordered and joined", "loose address"],
)
def test_as_spreadsheets_save_it(signatures, seeds, content):
    signatures(CLEAN)
    clean = seeds()
    assert (signatures(content).stderr, seeds()) == ("", clean)


def test_no_cell_is_a_formula(signatures, tmp_path):
    abi = [{"type": kind, "name": "=1+1"} for kind in ("event", "function", "error")]
    abi.append({"name": "ok", "stateMutability": "=1+1"})
    result = signatures(table([HEADER, [address(0), "", json.dumps(abi), "=Pool"]]))
    assert result.stderr.count("no Solidity identifier") == 3
    [], [row], [] = (read(tmp_path / "out" / seed) for seed in SEEDS)
    assert [row["contract_name"], row["state_mutability"]] == ["Pool", "nonpayable"]


def test_dbt_loads_the_error_seed_without_column_types(signatures, ch, tmp_path):
    name = next(f"E{n}" for n in range(999) if topic(f"E{n}(bool)")[:8].isdigit())
    project = Project(ch, tmp_path / "project")
    for seed, abi in {"no_errors": TRANSFER, "one_error": f"error {name}(bool b)"}.items():
        signatures(table([HEADER, [address(0), "", abi, "T"]]))
        project.write(f"seeds/{seed}.csv", (tmp_path / "out" / SEEDS[2]).read_text())
    project.write("packages.yml", "packages: []")
    project.dbt("seed")
    assert ch.value("SELECT count() FROM no_errors") == 0
    assert ch.rows("SELECT contract_address, error_name, signature, params FROM one_error") == [
        [
            address(0),
            name,
            "0x" + topic(f"{name}(bool)")[:8],
            '[{"name": "b", "type": "bool", "position": 1}]',
        ]
    ]


def test_an_unreadable_entry_is_reported_with_its_line(signatures, tmp_path):
    abi = json.dumps([{"name": "pick", "inputs": [{"type": "Side"}]}, PAY])
    result = signatures(f"{CLEAN}\n{table([[address(2), '', abi, 'Lib']])}".replace("\n", "\r\n"))
    line = CLEAN.count("\n") + 2
    assert f"line {line}, contract {address(2)} Lib: cannot read entry 1, `pick`" in result.stderr
    assert (result.returncode, len(read(tmp_path / "out" / SEEDS[1]))) == (0, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table([HEADER, ROWS[0], [address(0), address(9), '[{"type":', "T"]]), "invalid JSON"),
        (table([HEADER, ROWS[0], ["1.23E+47", "", TRANSFER, "T"]]), '"1.23E+47" is not an address'),
        (f"{','.join(HEADER)}\n{address(0)},,{TRANSFER},T\n", "line 2 has 6 cells"),
        (CLEAN.replace("abi_json", "json"), "no header row with the columns"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (table([HEADER]), "has no contracts"),
    ],
)
def test_a_failed_run_leaves_the_old_seeds(signatures, seeds, content, cause):
    signatures(CLEAN)
    before = seeds()
    result = signatures(content)
    assert (result.returncode, seeds()) == (1, before)
    assert cause in result.stderr


def test_no_seed_changes_unless_all_can(signatures, tmp_path):
    (tmp_path / "out" / SEEDS[1]).mkdir(parents=True)
    assert signatures(CLEAN).returncode == 1
    assert [path.name for path in (tmp_path / "out").iterdir()] == [SEEDS[1]]


def test_the_gnosis_seeds(cli, corpus, tmp_path):
    for seed in SEEDS[:2]:
        shutil.copyfile(corpus / "gnosis" / seed, tmp_path / seed)
    result = cli("signatures", corpus / "gnosis" / "contracts_abi.csv", "--out-dir", ".")
    assert "dropped 24 rows" in result.stderr

    def rows(*paths):
        return sorted(tuple(row.items()) for path in paths for row in read(path))

    assert len(rows(tmp_path / SEEDS[0])) == 1345 - 24
    assert rows(tmp_path / SEEDS[0], tmp_path / f"{SEEDS[0]}.dropped") == rows(
        corpus / "gnosis" / SEEDS[0]
    )
    assert rows(tmp_path / SEEDS[1]) == rows(corpus / "gnosis" / SEEDS[1])


ENTRIES = [{"type": "event", "name": "A", "inputs": [], "extra": 1}]


@pytest.mark.parametrize(
    "document",
    [ENTRIES, ENTRIES[0], {"abi": ENTRIES}, {"status": "1", "result": json.dumps(ENTRIES)}],
)
def test_add_stores_the_bare_array(cli, tmp_path, document):
    (tmp_path / "Vault.json").write_text(json.dumps(document, indent=2), encoding="utf-8-sig")
    assert cli("abi", "add", address(0).upper(), "Vault.json").returncode == 0
    [row] = read(tmp_path / "contracts_abi.csv")
    assert [row["contract_address"], row["contract_name"], json.loads(row["abi_json"])] == [
        address(0),
        "Vault",
        ENTRIES,
    ]


def test_force_replaces_every_copy_of_a_row(cli, tmp_path):
    path = tmp_path / "contracts_abi.csv"
    path.write_text(table([HEADER, ROWS[0], ROWS[0]]))
    cli("abi", "add", address(1), "weth", "--force")
    assert ["Withdrawal" in row["abi_json"] for row in read(path)] == [True, True]


def test_add_keeps_what_is_there(cli, tmp_path):
    path = tmp_path / "contracts_abi.csv"
    path.write_text(table([[*HEADER, "Notes"], [*ROWS[0], "mine"], ["junk"]], delimiter=";"))
    path.chmod(0o600)
    before = path.read_bytes()
    assert "--force" in cli("abi", "add", address(1), "erc20").stdout
    assert cli("abi", "add", address(2), "missing.json").returncode == 1
    assert path.read_bytes() == before
    cli("abi", "add", address(1), "weth", "--force", "--name", "weth")
    replaced, junk = read(path)
    assert [replaced["contract_name"], replaced["Notes"], junk["contract_address"]] == [
        "weth",
        "mine",
        "junk",
    ]
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "standard", sorted((ROOT / "seeds").glob("*.abi")), ids=lambda path: path.stem
)
def test_every_line_of_a_standard_is_read(cli, tmp_path, standard):
    assert cli("abi", "add", address(0), standard.stem, "--regen").stderr == ""
    assert sum(len(read(tmp_path / seed)) for seed in SEEDS) == len(
        standard.read_text().splitlines()
    )
