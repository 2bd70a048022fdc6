"""The executables that only the views and the dbt macros call."""

import json

import pytest

from chain import ALICE, BOB, TRANSFER, topic, word
from sandbox.clickhouse import literal

HASH = topic("Transfer(address,address,uint256)")
NFT = "event Transfer(address indexed from, address indexed to, uint256 indexed id)"
RENAMED = "event Transfer(address indexed src, address indexed dst, uint256 wad)"
OTHER_FLAGS = "event Transfer(address indexed from, address to, uint256 indexed value)"
ANONYMOUS = "event Note(uint8 n) anonymous"


@pytest.mark.parametrize("form", ["{}", "0x{}", "\\x{}", None])
def test_topics_as_columns(ch, form):
    # As raw bytes, this amount starts as Postgres's hex does.
    amount = 0x5C78 << 240
    words = [HASH, word(ALICE), word(BOB), None, word(amount)]
    cells = [text and (form.format(text) if form else bytes.fromhex(text)) for text in words]
    arguments = ", ".join(f"materialize(_evm_text({literal(cell)}))" for cell in [*cells, TRANSFER])
    params = {"from": ALICE, "to": BOB, "value": str(amount)}
    for name, signature in [("inspect", "Transfer(address,address,uint256)"), ("name", "")]:
        found = ch.rows(f"SELECT untuple(_evm_{name}_columns({arguments}))")
        assert found == [["Transfer", signature, params, [], ""]]


@pytest.mark.parametrize(
    ("rival", "warnings"), [(OTHER_FLAGS, ["ambiguous_abi"]), (RENAMED, []), (NFT, [])]
)
def test_only_the_views_are_warned_of_rivals_with_other_flags(ch, rival, warnings):
    topics, rest = f"'{HASH}', '{word(1)}', '{word(2)}', ''", f"'{word(3)}', '{TRANSFER};{rival}'"
    calls = f"_evm_name_columns({topics}, {rest}).4, evm_inspect_log([{topics}], {rest}).4"
    assert ch.rows(f"SELECT {calls}") == [[warnings, []]]


def lookup(ch, kind, settled, others):
    """Each key in hex, with its excerpt's entries."""
    call = f"_evm_abi_lookup('{kind}', {literal(settled)}, {literal(others)})"
    pairs = ch.value(f"SELECT mapApply((key, text) -> (lower(hex(key)), text), {call})")
    return {key: json.loads(text) for key, text in pairs.items()}


def compact(*declarations):
    return [text.replace(", ", ",") for text in declarations]


@pytest.mark.parametrize(
    ("settled", "others", "flags", "kept"),
    [
        ([TRANSFER], [OTHER_FLAGS, RENAMED, NFT], "18", [TRANSFER, NFT]),
        ([], [TRANSFER, RENAMED], "08", [TRANSFER]),
        ([NFT], [TRANSFER, OTHER_FLAGS], "18", [NFT, TRANSFER, OTHER_FLAGS]),
    ],
)
def test_rivals_in_a_lookup(ch, settled, others, flags, kept):
    found = lookup(ch, "event", "\n".join(settled), "\n".join(others))
    assert found == {"00" * 9: ["fallback()"], HASH[:16] + flags: compact(*kept)}


def test_each_excerpt_of_a_lookup_has_the_fallback(ch):
    found = lookup(ch, "event", TRANSFER, ANONYMOUS)
    assert list(found.values()) == [[ANONYMOUS], compact(TRANSFER, ANONYMOUS)]


def test_lookups_of_functions_and_of_nothing(ch):
    assert "a9059cbb0000000001" in lookup(ch, "function", "erc20", "")
    assert lookup(ch, "function", "", "[]") == {"00" * 9: []}
