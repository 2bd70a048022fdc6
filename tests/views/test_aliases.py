"""The views of `sync --typed`: which contracts share one, and what its columns hold."""

import csv

import pytest

from chain import (
    ALICE,
    BOB,
    address,
    calldata,
    column,
    encode,
    insert,
    log,
    payment,
    topic,
    trace,
    transaction,
    word,
)
from tests.support.clickhouse import user_xml
from tests.support.tables import create_raw_tables

A, B, C, D, E, F, FACTORY, CHILD, LENDER = map(address, range(9))
PAID = "event Paid(address indexed payer, uint256 amount)"
MADE = "event Made(address child)"
TRANSFER = "event Transfer(address indexed {}, address indexed {}, uint256 {})"
HEADERS = {
    "abi": "contract_address,abi_json,contract_name,chain_id,source,implementation_address",
    "registry": "address,contract_type,abi_source_address,chain_id",
    "factory_registry": "factory_address,creation_event_name,child_address_param,"
    "child_contract_type,child_abi_source_address,chain_id",
    "versions": "address,abi_source_address,chain_id,from_block,to_block",
}


class Project:
    """A folder, and a table of logs on several chains."""

    def __init__(self, ch, cli, folder):
        self.ch, self.cli, self.folder, self.logs = ch, cli, folder, []
        create_raw_tables(ch)
        ch.run("ALTER TABLE logs ADD COLUMN chain_id UInt64")

    def write(self, **files):
        for name, rows in files.items():
            file = "abi_versions" if name == "versions" else f"contracts_{name}"
            with (self.folder / f"{file}.csv").open("w") as lines:
                csv.writer(lines).writerows([HEADERS[name].split(","), *rows])

    def emit(self, emitter, signature, topics, data, chain=1):
        topics = [topic(signature), *map(word, topics)]
        self.logs.append(log(101, len(self.logs), emitter, topics, data, chain_id=chain))

    def pay(self, emitter, amount, chain=1):
        self.emit(emitter, "Paid(address,uint256)", [ALICE], word(amount), chain)

    def send(self, emitter, amount):
        self.emit(emitter, "Transfer(address,address,uint256)", [ALICE, BOB], word(amount))

    def attempt(self, *flags):
        if self.logs:
            insert(self.ch, "logs", *self.logs)
            self.logs = []
        return self.cli("sync", "--url", self.ch.url, *flags)

    def sync(self, *flags):
        done = self.attempt(*flags)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def amounts(self, ch=None):
        """Those of each view of `Paid`."""
        ch = ch or self.ch
        views = column(ch, "SELECT name FROM typed_views WHERE signature LIKE 'Paid(%'")
        return {view: sorted(column(ch, f"SELECT amount FROM `{view}`")) for view in views}


@pytest.fixture
def project(ch, cli, tmp_path):
    return Project(ch, cli, tmp_path)


def list_two_chains(project):
    project.write(
        abi=[
            [A, PAID, "Dollar", 1],
            [A, PAID, "Meme", 10],
            [B, PAID, "Till"],
            [FACTORY, MADE, "Maker"],
            [LENDER, PAID, "ExchangePool"],
        ],
        registry=[[B, "Dollar", "", 10], [C, "", A]],
        factory_registry=[[FACTORY, "Made", "child", "Pool", LENDER]],
    )
    for child in (CHILD, LENDER):
        project.emit(FACTORY, "Made(address)", [], word(child))
    for amount, emitter in enumerate([A, B, C, CHILD, LENDER], 1):
        project.pay(emitter, amount)
        project.pay(emitter, 10 * amount, chain=10)
    project.pay(A, 100, chain=5)
    project.pay(B, 200, chain=5)
    return {
        "dollar__paid": [1, 3, 20],
        "meme__paid": [10, 30],
        "pool__paid": [4, 5],
        "till__paid": [2, 200],
    }


def test_aliases_go_by_chain(project):
    expected = list_two_chains(project)
    project.sync("--logs", "logs", "--typed")
    assert project.amounts() == expected
    query = f"SELECT name, alias, signature FROM typed_views WHERE has(contracts, '{CHILD}')"
    assert project.ch.rows(query) == [["pool__paid", "pool", "Paid(address,uint256)"]]

    project.ch.run("CREATE VIEW chainless AS SELECT * EXCEPT chain_id FROM logs WHERE chain_id = 1")
    assert "name it with --chain" in project.attempt("--logs", "chainless").stderr


def test_a_reader_needs_only_the_view_and_its_stored_table(start_server, cli, tmp_path):
    names = ["events", "typed_views", *(f"{a}__paid" for a in ("dollar", "meme", "pool", "till"))]
    ch = start_server(users=user_xml("reader", *(f"SELECT ON sandbox.{name}" for name in names)))
    project = Project(ch, cli, tmp_path)
    expected = list_two_chains(project)
    project.sync("--logs", "logs", "--typed", "--into", "events")
    assert project.amounts(ch.with_settings(user="reader")) == expected
    comment = ch.value("SELECT comment FROM system.tables WHERE name = 'pool__paid'")
    assert comment == "Paid(address,uint256)"

    # A child stays in its view when the stored table has let its creation go.
    ch.run("""ALTER TABLE events MODIFY TTL toDateTime(block_timestamp)
        WHERE event_name = 'Made' SETTINGS mutations_sync = 2""")
    project.sync()
    assert project.amounts() == expected


def test_names_that_nobody_chose_join_no_unrelated_contracts(project):
    other = "event Paid(address indexed token, uint256 amount)"
    proxy = "event Upgraded(address indexed implementation)"
    project.write(
        abi=[
            [A, PAID, "Vault", 1, "sourcify"],
            [B, other, "Vault", 1, "etherscan"],
            [C, other, "Vault", 1, "sourcify"],
            [D, proxy, "ERC1967Proxy", "", "sourcify"],
            [D, PAID, "Vault", "", "sourcify", address(10)],
            [E, PAID, "Пул ликвидности " * 9],
            [F, f"{PAID}\nevent {'Long' * 70}()", "Till"],
        ]
    )
    for amount, emitter in enumerate([A, B, C, D, E, F], 1):
        project.pay(emitter, amount)
    project.sync("--logs", "logs", "--typed", "--into", "events")
    amounts = project.amounts()
    [long_name] = [name for name in amounts if name.startswith("пул_ликвидности")]
    assert amounts == {
        "vault__paid": [1, 4],
        f"vault_{B[2:6]}__paid": [2, 3],
        long_name: [5],
        "till__paid": [6],
    }


def test_a_value_is_never_under_anothers_name_or_a_default(project):
    order = "event Order((address {}, address {})[] legs)"
    note = "event Note(string {}, uint8 {})"
    project.write(
        abi=[
            [A, TRANSFER.format("dst", "src", "value"), "Coin"],
            [B, TRANSFER.format("from", "to", "value"), "Coin"],
            [C, TRANSFER.format("src", "dst", "value"), "Coin"],
            [D, order.format("maker", "taker") + "\n" + note.format("indexed text", "n"), "Book"],
            [E, order.format("taker", "maker") + "\n" + note.format("text", "indexed n"), "Book"],
            [FACTORY, MADE],
        ],
        factory_registry=[[FACTORY, "Made", "child", "Pool", B]],
        versions=[[CHILD, C]],
    )
    project.emit(FACTORY, "Made(address)", [], word(CHILD))
    for amount, emitter in enumerate([A, B, C, CHILD], 1):
        project.send(emitter, amount)
    for emitter in (D, E):
        for legs in ([(ALICE, BOB)], []):
            data = encode("(address,address)[]", legs)
            project.emit(emitter, "Order((address,address)[])", [], data)
    project.emit(E, "Note(string,uint8)", [7], encode("string", "hello"))
    project.write(registry=[[B, "Coin"]])
    project.sync("--logs", "logs", "--typed", "--into", "events")

    def shown(pattern, name):
        """The values that any view of the pattern has under a name."""
        query = f"""SELECT DISTINCT table FROM system.columns WHERE database = currentDatabase()
            AND table LIKE '{pattern}%' AND name = '{name.partition(".")[0]}'"""
        selects = (f"SELECT address, {name} FROM {view}" for view in column(project.ch, query))
        return sorted(row for select in selects for row in project.ch.rows(select))

    assert shown("coin", "dst") == [[A, ALICE], [C, BOB], [CHILD, BOB]]
    assert shown("coin", "to") == [[B, BOB]]
    assert shown("pool", "to") == [[CHILD, BOB]]
    assert shown("pool", "value") == [[CHILD, 4]]
    assert shown("book", "legs.maker") == [[D, []], [D, [ALICE]], [E, []], [E, [BOB]]]
    assert shown("book", "text") == [[E, "hello"]]


def test_a_view_that_is_renamed_or_goes_is_named_and_never_empty(project, on_write, proxy):
    project.write(abi=[[A, PAID, "Till"], [B, PAID, "Desk"]])
    project.pay(A, 1)
    project.sync("--logs", "logs", "--typed", "--into", "events")
    project.write(abi=[[A, PAID.replace("amount", "sum"), "Shop"]])
    planned = project.sync("--dry-run")
    assert "Would rename the view till__paid to shop__paid" in planned
    assert "Would drop 1 view: desk__paid" in planned

    seen = set()
    query = "SELECT DISTINCT count() FROM merge('^(till|shop)__paid$') GROUP BY _table"
    amounts = "SELECT max(coalesce(COLUMNS('^(amount|sum)$'))) FROM merge('^(till|shop)__paid$')"
    on_write(lambda: seen.add(str([project.ch.rows(query), project.ch.value(amounts)])))
    done = project.cli("sync", "--url", proxy.url)
    assert "Renamed the view till__paid to shop__paid" in done.stdout
    assert "Dropped 1 view: desk__paid" in done.stdout
    assert seen == {"[[[1]], 1]"}
    assert column(project.ch, "SELECT name FROM typed_views") == ["shop__paid"]


@pytest.mark.parametrize("stored", [False, True])
def test_functions_have_views_of_calls_and_traces(project, stored):
    ch = project.ch
    pay = "function transfer(address to, uint256 value)"
    quote = "function quote(uint8 n) returns (uint256 price, (bool ok, string why) check, int8)"
    project.write(abi=[[A, f"{pay} returns (bool)\n{quote}", "Token"], [B, pay, "Token"]])
    insert(ch, "transactions", transaction(101, 0, A, payment(7)))
    returned = encode("uint256,(bool,string),int8", 2**200, (True, "fine"), -3)
    insert(
        ch,
        "traces",
        trace(101, 0, "0", A, payment(7), result_output=word(1)),
        trace(101, 0, "0_1", B, payment(8)),
        trace(101, 0, "1", A, calldata("quote(uint8)", 5), result_output=returned),
    )
    flags = ["--transactions", "transactions", "--traces", "traces", "--extra-columns"]
    storing = ["from_address,decoded_output", "--calls-into", "calls", "--traces-into", "kept"]
    project.sync("--typed", *flags, *(storing if stored else ["from_address"]))
    query = "SELECT address, to, value, call_value, from_address, warnings"
    assert ch.rows(f"{query} FROM token__transfer_call") == [[A, BOB, 7, 9, ALICE, []]]
    query = "SELECT trace_address, value, output_0 FROM token__transfer_trace ORDER BY 1"
    assert ch.rows(query) == [[[0], 7, True], [[0, 1], 8, None]]
    query = "SELECT n, output_price, output_check.why, output_2 FROM token__quote_trace"
    assert ch.rows(query) == [[5, 2**200, "fine", -3]]


def test_sync_names_the_rows_that_would_settle_a_conflict(project):
    project.write(
        abi=[
            [A, TRANSFER.format("src", "dst", "value"), "Coin", 1, "", B],
            [A, TRANSFER.format("dst", "src", "value"), "Coin", 1, "", C],
            [D, TRANSFER.format("src", "dst", "wad"), "Other"],
        ],
        registry=[[D, "", "erc20"]],
    )
    project.send(A, 1)
    warning = project.attempt("--logs", "logs").stderr
    rows = [line.strip() for line in warning.splitlines() if line.startswith("  0x")]
    assert rows == [f"{A},{source},1,FROM_BLOCK,TO_BLOCK" for source in (B, C)], warning
    query = "SELECT decoded_params['dst'], warnings FROM decoded_logs"
    assert project.ch.rows(query)[0][1] == ["ambiguous_abi"]
    project.write(versions=[rows[1].replace("FROM_BLOCK,TO_BLOCK", "0,0").split(",")])
    assert project.attempt().stderr == ""
    assert project.ch.rows(query) == [[ALICE, []]]
