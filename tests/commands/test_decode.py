"""`evm-decode decode`, on what nodes answer and on what breaks on the way."""

import json
import subprocess

import pytest
from eth_utils import keccak

from tests.support.clickhouse import BINARY, literal

TOKEN, OTHER, SOURCE = (f"0x{digit * 40}" for digit in "abc")
ALICE, BOB = (f"0x{digit * 40}" for digit in "12")
CALLDATA = f"0xa9059cbb{BOB[2:]:0>64}{7:064x}"


def transfer(value=5, **fields):
    topic0 = "0x" + keccak(b"Transfer(address,address,uint256)").hex()
    topics = [topic0, f"0x{ALICE[2:]:0>64}", f"0x{BOB[2:]:0>64}"]
    return {"address": TOKEN, "topics": topics, "data": f"0x{value:064x}"} | fields


def reply(result):
    return {"jsonrpc": "2.0", "id": 1, "result": result}


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


@pytest.fixture
def decode(cli):
    def run(text, *args, status=0):
        done = cli("decode", *args, input=text)
        assert done.returncode == status, done.stderr
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    return run


def values(rows):
    return [row["params"].get("value") or row["error"].partition(":")[0] for row in rows]


def test_a_row(decode):
    log = transfer(blockNumber="0x10", logIndex="0x", transactionHash="0xAB", removed=True)
    assert decode(lines(log)) == [
        {
            "line": 1,
            "block_number": 16,
            "transaction_hash": "0xab",
            "log_index": 0,
            "address": TOKEN,
            "removed": True,
            "abi": "known",
            "name": "Transfer",
            "signature": "Transfer(address,address,uint256)",
            "params": {"from": ALICE, "to": BOB, "value": "5"},
            "warnings": [],
            "error": "",
        }
    ]


LOGS = [transfer(1), transfer(2)]
RECEIPT = {"to": TOKEN, "logsBloom": "0x", "logs": LOGS, "status": "0x1"}
COLUMNS = [
    {f"topic{at}": topic and topic[2:].upper() for at, topic in enumerate([*log["topics"], None])}
    | {"data": log["data"][2:]}
    for log in LOGS
]
CALLS = [{"to": TOKEN, "input": f"{CALLDATA[:-1]}{n}", "accessList": [{"a": []}]} for n in "12"]
FORMS = {
    "reply": [reply(LOGS)],
    "array": [LOGS],
    "batch": [[reply(LOGS[:1]), reply([]), reply(LOGS[1:])]],
    "receipt": [RECEIPT],
    "receipt reply": [reply(RECEIPT)],
    "block receipts": [reply([RECEIPT, {"logs": []}])],
    "logs": LOGS,
    "subscription": [{"params": {"subscription": "0x1", "result": log}} for log in LOGS],
    "columns": COLUMNS,
    "joined topics": [log | {"topics": ",".join(log["topics"])} for log in LOGS],
    "page": [{"items": LOGS, "next_page_params": {"index": 2}}, {"items": []}],
    "paginated": [{"from": 1, "to": 2, "data": LOGS, "error": False}],
    "query result": [{"meta": [{"name": "data"}], "data": COLUMNS, "rows": 2}],
    "deep": [{"event": {"data": {"block": {"number": 1, "found": LOGS}}}, "topics_seen": ["a"]}],
    "by address": [{TOKEN: LOGS[:1], OTHER: LOGS[1:]}],
    "explorer's calls": [
        {"items": [{"to": {"hash": TOKEN}, "raw_input": c["input"]} for c in CALLS]}
    ],
    "logs with their calls": [{"transaction": CALLS[0], "args": [CALLS[1]]} | log for log in LOGS],
    "logs in a call": [CALLS[1] | {"receipt": {"logs": LOGS[:1]}}],
    "block": [reply({"hash": "0x1", "transactions": CALLS})],
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(decode, form):
    for indent, start, end in [(None, "", "\n"), (2, "\ufeff", "\r\n"), ("\t", "\n\n", "\n")]:
        text = start + "\n".join(json.dumps(document, indent=indent) for document in FORMS[form])
        assert values(decode(text.replace("\n", end))) == ["1", "2"]


def test_a_list_with_one_unindented_log_on_each_line(decode):
    text = '{"result": [\n' + ",\n".join(map(json.dumps, LOGS)) + "\n]}"
    assert [(row["line"], row["params"]["value"]) for row in decode(text)] == [(2, "1"), (3, "2")]


def test_a_wrapped_row_keeps_its_place(decode):
    explorers = transfer(address={"hash": TOKEN, "name": "T"}, block_number="19,000,000", index=3)
    raw = {key: transfer()[key] for key in ["topics", "data"]}
    event = {"returnValues": {"to": BOB, "data": "0x"}, "raw": raw, "address": TOKEN}
    rows = decode(lines({"items": [explorers]}, [event | {"blockNumber": 19e6, "logIndex": 3}]))
    places = [(row["address"], row["block_number"], row["log_index"]) for row in rows]
    assert places == [(TOKEN, 19_000_000, 3)] * 2


def test_raw_bytes_in_another_column_do_no_harm(decode, tmp_path):
    text = lines({"block_hash": "RAW"} | transfer()).encode().replace(b"RAW", b"\xff\xc0")
    (tmp_path / "export.json").write_bytes(text)
    assert values(decode("", "export.json")) == ["5"]


def test_no_row_of_a_long_page_is_passed_over(decode):
    logs = [transfer(n) for n in range(2500)]
    rows = decode(lines({"page": [{"topic": 1}, *logs, None]}), status=1)
    assert values(rows) == ["bad_input", *map(str, range(2500)), "bad_input"]


def test_calldata(decode):
    for argument in [CALLDATA, CALLDATA[2:], CALLDATA.upper()]:
        [row] = decode("", argument)
        assert (row["name"], row["params"]) == ("transfer", {"to": BOB, "value": "7"})
    assert values(decode(f"{CALLDATA}\n{CALLDATA[:-2]}\n0x")) == [
        "7",
        "data_too_short",
        "no_selector",
    ]
    assert decode("", CALLDATA + "ff")[0]["warnings"] == ["trailing_bytes"]
    assert values(decode("", "0xa9059cbbzz")) == ["bad_hex"]


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_line_that_is_cut_anywhere_costs_only_itself(decode, indent):
    whole, good = json.dumps(reply([transfer(1)])), json.dumps(transfer(2))
    cuts = range(1, len(whole))
    rows = decode("".join(f"{indent}{whole[:at]}\n{indent}{good}\n" for at in cuts), status=1)
    good_lines = [row["line"] for row in rows if row["params"].get("value") == "2"]
    assert good_lines == [2 * at for at in cuts]
    assert [row["line"] for row in rows if row["error"]] == [2 * at - 1 for at in cuts]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("hello", "found `hello`"),
        ("{'topics': []}", "not valid"),
        ("[" * 200, "not valid"),
        ('{"name": 1}', "expected a log"),
        (json.dumps(reply(None)), "found null"),
        (json.dumps({"status": "0", "result": "Max rate limit reached"}), "Max rate limit"),
        (json.dumps({"error": {"code": -32005, "message": "too many"}}), "too many"),
        (json.dumps(transfer(topics=5)), "`topics` should be an array"),
        (json.dumps(transfer(data=5)), "`data` should be hex"),
        # With its prefix this has the length of a raw topic.
        (json.dumps(transfer(topics=[*transfer()["topics"][:2], "0x" + "1" * 30])), "but has 30"),
    ],
)
def test_a_bad_line_says_why(decode, bad, cause):
    rows = decode(f"{lines(transfer(1))}{bad}\n{lines(transfer(2))}", status=1)
    assert [row["params"]["value"] for row in rows if not row["error"]] == ["1", "2"]
    [failed] = [row for row in rows if row["error"]]
    assert failed["line"] == 2
    assert failed["error"].startswith("bad_input: ")
    assert cause in failed["error"]


def test_a_bad_log_does_not_cost_its_reply(decode):
    logs = [transfer(1), transfer(topics={}), None, transfer(data="0x1"), transfer(2)]
    rows = decode(lines(reply(logs)), status=1)
    assert values(rows) == ["1", "bad_input", "bad_input", "bad_hex", "2"]


def test_rows_come_out_before_the_reply_has_ended(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["timeout", "60", BINARY, "decode"], cwd=tmp_path, **pipes) as process:
        for before, value in [(b'{"result":[', 1), (b",", 2)]:
            process.stdin.write(before + json.dumps(transfer(value)).encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["params"]["value"] == str(value)
        process.stdin.write(b"]}")
    assert process.returncode == 0


def named_transfer(last):
    return f"event Transfer(address indexed from, address indexed to, uint256 {last})"


def test_given_abis_are_the_only_ones(decode, tmp_path):
    (tmp_path / "mine.abi").write_text(named_transfer("mine"))
    (tmp_path / "logs.json").write_text(lines(transfer(), {"input": CALLDATA}))
    log, call = decode("", "logs.json", "--abi", "mine.abi")
    assert (log["abi"], log["params"]["mine"]) == ("mine.abi", "5")
    assert (call["abi"], values([call])) == ("", ["unknown_selector"])
    rows = decode("", "logs.json", "--abi", "erc721", "--abi", "weth")
    assert [(row["abi"], row["params"]["wad"]) for row in rows] == [("weth", "5"), ("weth", "7")]
    rows = decode("", "logs.json", "--abi", "erc721", "--abi", "erc1155")
    assert (rows[0]["abi"], values(rows)[0]) == ("erc721", "topic_count_mismatch")


def test_the_folders_abis_come_before_the_catalogue(cli, decode, tmp_path):
    for address, name, *options in [
        (TOKEN, "proxy"),
        (TOKEN, "own", "--implementation", "0x" + "d" * 40),
        (SOURCE, "old"),
    ]:
        (tmp_path / "it.abi").write_text(f"{named_transfer(name)}\nfunction f(uint8 {name})")
        assert cli("abi", "add", address, "it.abi", *options).returncode == 0
    (tmp_path / "abi_versions.csv").write_text(
        f"address,abi_source_address,chain_id,from_block,to_block\n{TOKEN},{SOURCE},1,0,9\n"
    )
    (tmp_path / "contracts_registry.csv").write_text(f"address,abi_source_address\n{BOB},weth\n")

    def seen(record, *args):
        [row] = decode(lines(record), *args)
        return row["abi"], list(row["params"])[-1]

    nft = transfer(topics=[*transfer()["topics"], "0x" + "0" * 64], data="0x")
    call = {"input": keccak(b"f(uint8)")[:4].hex() + "0" * 64}
    assert seen(transfer(address=TOKEN.upper(), blockNumber=10)) == ("contract", "own")
    for block in [9, 9.0, "9", "0x9"]:
        assert seen(transfer(blockNumber=block)) == ("contract", "old")
    assert seen(transfer(blockNumber=9), "--chain", 100) == ("contract", "own")
    assert seen(transfer(blockNumber=9, chainId="0x64"), "--chain", 1) == ("contract", "own")
    renamed = {"topics": transfer()["topics"], "data": transfer()["data"], "contract_address": BOB}
    assert seen(renamed) == ("contract", "wad")
    assert seen(transfer(address=BOB)) == ("contract", "wad")
    assert seen(transfer(address=OTHER)) == seen(call) == ("registry", "old")
    assert seen(call, "--to", SOURCE) == ("contract", "old")
    assert seen(nft) == ("known", "tokenId")


def test_a_row_that_does_not_say_its_version_is_tried_with_all(cli, decode, tmp_path):
    moved = "event Transfer(address from, address indexed to, uint256 indexed value)"
    for address, abi in [(OTHER, named_transfer("value")), (SOURCE, moved)]:
        (tmp_path / "it.abi").write_text(abi)
        assert cli("abi", "add", address, "it.abi").returncode == 0
    (tmp_path / "abi_versions.csv").write_text(
        "Address;abiSourceAddress;chainId;fromBlock;toBlock\n"
        f"{TOKEN};{SOURCE};1,0;NA;1.200\n{TOKEN};{OTHER};1;1201.0;\n{TOKEN};{SOURCE};5;;\n"
    )
    places = [(1, 1201), (1, None)]
    rows = decode(lines(*(transfer(chainId=chain, blockNumber=block) for chain, block in places)))
    assert values(rows) == ["5"] * 2
    assert [row["warnings"] for row in rows] == [[], ["ambiguous_abi"]]
    assert "--chain" in cli("decode", input=lines(transfer(blockNumber=1201))).stderr


def test_a_contract_with_its_own_and_a_borrowed_abi_reads_as_in_the_views(
    ch, cli, decode, tmp_path
):
    (tmp_path / "it.abi").write_text(f"{named_transfer('own')}\nevent Mine()")
    assert cli("abi", "add", TOKEN, "it.abi").returncode == 0
    (tmp_path / "contracts_registry.csv").write_text(f"address,abi_source_address\n{TOKEN},weth\n")
    logs = [transfer(), transfer(topics=["0x" + keccak(b"Mine()").hex()], data="0x")]
    logs = [log | {"block_number": 1, "log_index": at} for at, log in enumerate(logs)]
    ch.run("""CREATE TABLE raw (block_number UInt64, log_index UInt32, transaction_hash String,
        address String, topics Array(String), data String) ORDER BY block_number""")
    ch.run(f"INSERT INTO raw FORMAT JSONEachRow {lines(*logs)}")
    done = cli("sync", "--url", ch.url, "--logs", "raw")
    assert done.returncode == 0, done.stderr
    expected = [["Transfer", {"src": ALICE, "dst": BOB, "wad": "5"}], ["Mine", {}]]
    assert (
        ch.rows("SELECT event_name, decoded_params FROM decoded_logs ORDER BY log_index")
        == expected
    )
    rows = decode(lines(*logs))
    assert [[row["name"], row["params"]] for row in rows if row["abi"] == "contract"] == expected


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["missing.json"], "missing.json: No such file"),
        (["wide.json"], "save it as UTF-8"),
        (["--dir", "missing"], "missing is not a folder"),
        (["--abi", "wide.json"], "wide.json"),
        (["--dir", "misnamed"], "has the column start_block but no from_block"),
    ],
)
def test_refusals(cli, tmp_path, args, cause):
    (tmp_path / "wide.json").write_text(lines(transfer()), encoding="utf-16")
    (tmp_path / "misnamed").mkdir()
    (tmp_path / "misnamed/abi_versions.csv").write_text(f"address,start_block\n{TOKEN},5")
    done = cli("decode", *args, input="")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize("table", ["expected_logs", "expected_calls"])
def test_real_rows(ch, decode, corpus, table):
    text = ch.text(f"SELECT * FROM file({literal(corpus / f'{table}.parquet')})", "JSONEachRow")
    expected = [json.loads(line) for line in text.split("\n") if line]
    records = [
        {key: row[key] for key in ["topics", "data", "input"] if key in row} for row in expected
    ]
    rows = decode(lines(reply(records)), "--abi", corpus / "mainnet_abi_union.json")
    for row, want in zip(rows, expected, strict=True):
        assert (row["name"], row["warnings"]) == (want["name"], want["warnings"])
        assert list(row["params"].items()) == list(zip(want["keys"], want["values"], strict=True))
        assert row["error"].partition(":")[0] == want["error"]


def test_a_call_tracer_has_calls_and_logs_at_every_depth(decode):
    inner = {"to": TOKEN, "input": CALLDATA, "logs": [transfer(6)], "error": "reverted"}
    assert values(decode(lines(reply({"to": TOKEN, "input": CALLDATA, "calls": [inner]})))) == [
        "6",
        "7",
        "7",
    ]


def test_files_that_were_joined_with_their_byte_order_marks(decode):
    assert values(decode("".join("\ufeff" + lines(log) for log in LOGS))) == ["1", "2"]


def test_events_that_index_other_parameters_are_warned_of(decode, tmp_path):
    rival = "event Transfer(address from, address indexed to, uint256 indexed value)"
    (tmp_path / "it.abi").write_text(f"{named_transfer('value')}\n{rival}")
    assert decode(lines(transfer()), "--abi", "it.abi")[0]["warnings"] == ["ambiguous_abi"]
