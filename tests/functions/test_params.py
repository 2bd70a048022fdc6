"""Bytes without a selector, and return data without its call's arguments."""

import json

import pytest

from chain import ALICE, PAY, encode, payment, topic, word
from tests.support.clickhouse import literal

DATA = encode("address,string", ALICE, "hi")
NAMED = {"to": ALICE, "memo": "hi"}
UNNAMED = {"arg0": ALICE, "arg1": "hi"}


def inspect(ch, data, types):
    [row] = ch.rows(f"SELECT untuple(evm_inspect_params({literal(data)}, {literal(types)}))")
    return row


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        ("address to, string memo", NAMED),
        (" (address to,\r\n string memo)\n", NAMED),
        ("address to, string memory memo // as the contract has it", NAMED),
        ("address,string", UNNAMED),
        ("(address,string)", UNNAMED),
        ('["address", "string"]', UNNAMED),
        ('[{"name":"to","type":"address"},{"name":"memo","type":"string"}]', NAMED),
    ],
)
def test_forms_of_the_types(ch, types, expected):
    assert inspect(ch, DATA, types) == ["", "(address,string)", expected, [], ""]


@pytest.mark.parametrize("data", [DATA, f"0x{DATA}", DATA.upper(), bytes.fromhex(DATA)])
def test_forms_of_the_data(ch, data):
    call = (
        f"evm_decode_params(materialize({literal(data)}), materialize('address to, string memo'))"
    )
    assert ch.value(f"SELECT {call}") == NAMED


@pytest.mark.parametrize(
    "types", ["((address,string))", "tuple(address,string)", "(address,string) arg0"]
)
def test_one_struct(ch, types):
    params = inspect(ch, encode("(address,string)", (ALICE, "hi")), types)[2]
    assert {key: json.loads(value) for key, value in params.items()} == {"arg0": UNNAMED}


def test_a_list_that_starts_and_ends_with_a_struct(ch):
    assert list(inspect(ch, word(1) + word(2), "(uint8),(uint8)")[2]) == ["arg0", "arg1"]


@pytest.mark.parametrize(
    ("data", "types", "code"),
    [
        (DATA, None, "no_abi"),
        (DATA, " ", "no_abi"),
        (DATA, "adress", "bad_abi"),
        (DATA, "address); g(string", "bad_abi"),
        (DATA, "address) returns (string", "bad_abi"),
        (None, "address", "data_too_short"),
        (ALICE[2:], "address", "data_too_short"),
        (DATA + "0", "address", "bad_hex"),
    ],
)
def test_errors(ch, data, types, code):
    _, _, params, _, error = inspect(ch, data, types)
    assert (params, error.partition(":")[0]) == ({}, code)


def test_bytes_inside_a_decoded_value(ch):
    outer = topic("f(bytes)")[:8] + encode("bytes", bytes.fromhex(DATA))
    inner = f"evm_decode_call('{outer}', 'f(bytes payload)')['payload']"
    assert ch.value(f"SELECT evm_decode_params({inner}, 'address to, string memo')") == NAMED


@pytest.mark.parametrize("abi", [literal(PAY), f"materialize({literal(PAY)})"])
@pytest.mark.parametrize("selector", ["0xa9059cbb", "A9059CBB", bytes.fromhex("a9059cbb")])
def test_output_by_a_bare_selector(ch, selector, abi):
    call = f"evm_decode_output({literal(selector)}, '{word(1)}', {abi})"
    assert ch.value(f"SELECT {call}") == {"ok": "1"}


def test_the_return_data_picks_among_functions_with_one_selector(ch):
    abi = "function f(uint8) returns (string text); function f(uint8) returns (bytes32 word)"
    call = f"evm_decode_output('{topic('f(uint8)')[:8]}', '{word(2**255)}', '{abi}')"
    assert ch.value(f"SELECT {call}") == {"word": f"0x{word(2**255)}"}


def test_calldata_that_is_cut_short_is_still_an_error(ch):
    call = f"evm_inspect_output('{payment(1)[:20]}', '{word(1)}', '{PAY}')"
    assert ch.value(f"SELECT {call}.5").startswith("data_too_short: parameter `to`")


def test_the_running_version_and_wire(ch, cli):
    version = cli("--version").stdout.split()[1]
    expected = [{"version": version, "wire": ch.wire.replace("cloud", "native")}, version]
    assert ch.rows("SELECT _evm_version('-'), _evm_sql_version()") == [expected]
