"""`abi add`, on the files in which ABIs come."""

import csv
import json
from pathlib import Path

import pytest

from chain import address, topic, word

CASES = (Path(__file__).parents[1] / "cases" / "abi_file_cases.jsonl").read_text().splitlines()
PAID = [{"type": "event", "name": "Paid", "inputs": [{"name": "n", "type": "uint256"}]}]
SENT = [{"type": "event", "name": "Sent", "inputs": []}]
TEXT = json.dumps(PAID)


def written(params, names=False):
    def one(param):
        kind = param["type"]
        if kind.startswith("tuple"):
            kind = written(param["components"], names) + kind.removeprefix("tuple")
        return f"{kind} {param['name']}".strip() if names else kind

    return f"({','.join(map(one, params))})"


@pytest.fixture
def add(cli, tmp_path):
    """Adds the first of the files. The result has the stored `row` and `entries`, by signature."""

    def run(files, *flags):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        stored = tmp_path / "contracts_abi.csv"
        stored.unlink(missing_ok=True)
        result = cli("abi", "add", address(0), next(iter(files)), *flags)
        assert stored.exists() == (result.returncode == 0)
        result.entries = {}
        if stored.exists():
            [result.row] = csv.DictReader(stored.read_text().splitlines())
            entries = json.loads(result.row["abi_json"])
            result.entries = {e["name"] + written(e["inputs"]): e for e in entries if "name" in e}
        return result

    return run


@pytest.mark.parametrize("case", list(map(json.loads, CASES)), ids=lambda case: case["id"])
def test_the_cases(add, case):
    result = add({case["file"]: case["text"]}, *case["flags"])
    assert list(result.entries) == case["expected"]
    assert case["expected"] or "`Vault`, `Other`" in result.stderr


FORMS = {
    "vyper.json": json.dumps({"Vault.vy": {"abi": PAID, "layout": {}}, "version": "0.4.0"}),
    "old-solc.json": json.dumps({"contracts": {"a:Vault": {"abi": TEXT}, "a:Lib": {"abi": "[]"}}}),
    "build-info.json": json.dumps({"output": {"contracts": {"a": {"Vault": {"abi": PAID}}}}}),
    "networks.json": json.dumps({n: [{"contracts": {"Vault": {"abi": PAID}}}] for n in "15"}),
    "metadata-string.json": json.dumps({"metadata": json.dumps({"output": {"abi": PAID}})}),
    "artifacts.json": json.dumps([{"name": "Vault", "abi": PAID}]),
    "by-name.json": json.dumps({"Vault": PAID, "owners": ["me"]}),
    "keyed.json": json.dumps({"Paid": PAID[0]}),
    "keyed-unnamed.json": json.dumps({"Paid": {"type": "event", "inputs": PAID[0]["inputs"]}}),
    "keyed-signatures.json": json.dumps({"abi": {"Paid": "event Paid(uint256 n)"}}),
    "one-and-all.ts": f"const abi = {TEXT}; const event = {json.dumps(SENT[0])}",
    "prose.json": json.dumps({"Vault": PAID, "docs": {"notice": "function that pays (once)"}}),
    "tron-node.json": json.dumps({"name": "Vault", "abi": {"entrys": PAID}}),
    "oklink.json": json.dumps({"code": "0", "data": [{"contractAbi": TEXT}]}),
    "lines.jsonl": f"{TEXT[1:-1]}\n{TEXT[1:-1]}\n",
    "no-brackets.json": f"{TEXT[1:-1]},\n",
    "commented.json": f"/* Vault */ {TEXT[:-1]}, // last\n]",
    "printed-by-python.txt": str([PAID[0] | {"anonymous": False}]),
    "solc.txt": f"\n======= a.sol:Vault =======\nBinary:\n60\nContract JSON ABI\n{TEXT}\n",
    "fenced.md": f"```json\n{TEXT}\n```\n",
    "hashes.txt": "# Vault; v2\nevent Paid(uint256 n) -- monthly\n",
    "common.js": f"'use strict';\nmodule.exports = {TEXT};",
    "default.mjs": f"export default {TEXT}",
    "typechain.ts": f"const _abi = {TEXT} as const; export class F {{ static abi = _abi; }}",
    "viem.ts": "import { parseAbi } from 'viem'\nconst a = parseAbi([`event Paid(uint n)`])",
    "ethers.js": 'const c = new ethers.Contract(at, ["event Paid(uint\\u0020n)"], provider)',
    "string.js": f"const ABI = JSON.parse('{TEXT}')",
    "minified.js": "var e=[{anonymous:!1,inputs:[{type:'uint256'}],name:'Paid',type:'event'}];",
    "config.ts": f"const abi: Abi = {TEXT}; export const c = {{ at, abi }} satisfies Config",
    "bare.js": "const name = 'Vault', type = 'event', abi = ['Paid(uint256 n)']",
    "script.txt": f"export const abi = {TEXT}",
    "source.txt": "interface I { event Paid(uint n); function _f() internal; }",
    "events.sol": "pragma solidity 0.8.24;\ntype N is uint256;\nevent Paid(N n);",
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form(add, name):
    result = add({name: FORMS[name]})
    assert (list(result.entries), result.stderr) == (["Paid(uint256)"], "")


REFUSED = {
    "package.json": ('{"name": "app", "version": "1.0.0"}', "keys `name, version`"),
    "tokens.json": ('[{"name": "USDC", "decimals": 6}]', "no ABI entry"),
    "cut.json": (TEXT[:-1], "invalid JSON"),
    "cut.ts": (f"export const abi = {TEXT[:-1]}, {{ type: 'ev", "cannot be parsed"),
    "cut.sol": ("interface I { event A(); }\ncontract C {\n event B();\n function f(", "parsed"),
    "app.js": ("function main() {\n  run()\n}\nmain()\n", "no constant"),
    "app.c": ("int x = 1;\nmain()\nint y = 2;", "no signatures"),
    "page.html": ("<html>\nload()\n</html>", "web page"),
    "Vault.bin": ("0x6080604052", "bytecode"),
    "Vault.vy": ("@external\ndef f():\n    g()\n", "vyper -f abi"),
    "abi.py": (f"import json\nABI = json.loads('{TEXT}')\nmain()", "Python source is not read"),
    "abi.txt": (f"VAULT_ABI = {PAID}", "json.dumps"),
    "stored.txt": ("function add(uint256[] storage list) external", "storage reference"),
    "two.sol": ("contract A { event E(); } contract B { event F(); }", "`A`, `B`; pick one"),
    "loop.sol": ("contract A is A { struct S { S[] s; } event E(S s); }", "contains itself"),
    "deep.js": (f"const abi = {'[' * 5000}{']' * 5000}", "too deeply"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_no_abi_is_refused(add, name):
    text, cause = REFUSED[name]
    result = add({name: text})
    assert result.returncode == 1
    assert cause in result.stderr


ABI_ENTRY = {"type": "function", "name": "abi", "inputs": []}
KEYED = {"abi": ABI_ENTRY, "Paid(uint256)": PAID[0], "Sent": SENT}


@pytest.mark.parametrize(
    "abi",
    [
        KEYED,
        {"contractName": "Vault", "abi": KEYED},
        {"Vault": dict(enumerate([ABI_ENTRY, *PAID, *SENT]))},
        {"version": 2, "first": ABI_ENTRY, "Paid": PAID, "Sent": SENT[0]},
        {"functions": [ABI_ENTRY], "events": {"Paid": PAID[0], "Sent": SENT[0]}, "errors": {}},
        {"fragments": [ABI_ENTRY, *PAID, *SENT], "events": {"Sent()": SENT[0]}, "_is": True},
    ],
)
def test_entries_under_keys_are_one_abi(add, abi):
    result = add({"abi.json": json.dumps(abi)})
    assert (list(result.entries), result.stderr) == (["abi()", "Paid(uint256)", "Sent()"], "")


def test_a_librarys_function_with_a_selector_of_its_own_is_left_out(add):
    text = """type Price is uint96; interface IToken {}
        library L {
            struct S { uint a; } enum E { A }
            function plain(uint[] memory a, Price p) external returns (S memory) {}
            function ofStruct(S[2][] calldata s) external {}
            function ofEnum(E e) public {}
            function ofContract(IToken t) public {}
            function ofStorage(uint[] storage list) public {}
            event Made(S s, E e);
        }"""
    result = add({"L.sol": text})
    assert list(result.entries) == ["plain(uint256[],uint96)", "Made((uint256),uint8)"]
    assert result.stderr.count("so it is left out") == 4


def test_a_contract_is_picked_by_its_name_or_its_path(add):
    contracts = {"a.sol": {"Vault": {"abi": PAID}}, "b.sol": {"Vault": {"abi": SENT}}}
    files = {"out.json": json.dumps({"contracts": contracts})}
    assert "`contracts:a.sol:Vault`, `contracts:b" in add(files, "--contract", "Vault").stderr
    assert 'no contract "Pool"' in add(files, "--contract", "Pool").stderr
    picked = add(files, "--contract", "b.sol:Vault")
    assert (list(picked.entries), picked.row["contract_name"]) == (["Sent()"], "Vault")


def test_a_scripts_constants_are_joined_and_what_is_missing_is_told(add):
    text = f"const baseAbi = {TEXT}\nconst vaultAbi = [...baseAbi, ...imported, {SENT[0]}]"
    result = add({"abis.ts": text}, "--contract", "Vault")
    assert list(result.entries) == ["Paid(uint256)", "Sent()"]
    assert "line 2: the value is imported or computed" in result.stderr


PROJECT = {
    "src/Vault.sol": """
        import {Base as Owned} from "@lib/Base.sol";
        import * as T from "./Types.sol";
        import "./Types.sol";
        interface IToken { function transfer(address to) external; }
        contract Vault is Owned {
            struct Account { uint128 held; uint[] history; mapping(uint => bool) seen; T.Leg last; }
            mapping(address owner => Account[]) public accounts;
            uint hidden;
            constructor() Owned(msg.sender) {}
            function pay(Leg[SIZE * 2] calldata legs, IToken token, address payable to)
                external payable override whenOpen() returns (Log.Side side)
            {
                if (msg.value == Log.check()) _pay("}");
            }
            function _pay(string memory) internal {}
        }""",
    "src/Types.sol": """
        uint constant SIZE = 1 + 1;
        type Price is uint96;
        struct Leg { Price price; Log.Side side; }
        library Log {
            enum Side { Buy, Sell }
            event Checked(Side indexed side);
            event Unused();
            function check() internal returns (uint) { emit Checked(Side.Buy); }
        }""",
    "remappings.txt": "@lib/=vendor/",
    "vendor/Base.sol": """
        import "../src/Types.sol";
        abstract contract Base {
            error Denied(address who);
            function pay(Leg[4] calldata, address, address) external virtual returns (uint8);
        }""",
}


def test_a_solidity_project(add):
    result = add(PROJECT)
    pay = "pay((uint96,uint8)[4],address,address)"
    assert (result.stderr, result.row["contract_name"]) == ("", "Vault")
    assert list(result.entries) == [
        "accounts(address,uint256)",
        pay,
        "Denied(address)",
        "Checked(uint8)",
    ]
    outputs = written(result.entries["accounts(address,uint256)"]["outputs"], names=True)
    assert outputs == "(uint128 held,(uint96 price,uint8 side) last)"
    assert result.entries[pay]["stateMutability"] == "payable"
    assert result.entries[pay]["inputs"][0]["name"] == "legs"
    assert result.entries["Checked(uint8)"]["inputs"][0]["indexed"]


def test_what_a_missing_import_costs_is_told(add):
    text = """import "./Gone.sol";
        contract Old is Gone {
            function Old() {}
            function get(IERC20 token) constant returns (uint) {}
            event Odd(Leg leg);
        }"""
    result = add({"Old.sol": text})
    assert [e["stateMutability"] for e in result.entries.values()] == ["view"]
    assert [line.split(": ", 2)[2] for line in result.stderr.splitlines()] == [
        "`Gone` is not found, so its entries are missing",
        "cannot read line 5 of Old.sol, `Odd`: unknown type `Leg`",
        "`IERC20` is not found, and is taken for an interface",
        "these imports are not found: ./Gone.sol",
    ]


@pytest.mark.parametrize("script", ["const abi = {}.concat(base)", "let abi = {}; abi.push(more)"])
def test_entries_that_a_script_adds_as_it_runs_are_missed_aloud(add, script):
    result = add({"abi.js": f"other.push(2)\n{script.format(TEXT)}"})
    assert list(result.entries) == ["Paid(uint256)"]
    assert result.stderr.count("are left out") == result.stderr.count("line 2") == 1


def test_keys_with_a_capital(add, cli):
    inputs = [{"Name": "n", "Type": "uint256", "Indexed": True}]
    add({"go.json": json.dumps([{"type": "event", "Name": "Paid", "Inputs": inputs}])})
    log = {"topics": [topic("Paid(uint256)"), word(5)], "data": "0x"}
    assert json.loads(cli("decode", input=json.dumps(log)).stdout)["params"] == {"n": "5"}
