"""The executables that only the views and the dbt macros call."""

import pytest

from chain import ALICE, BOB, TRANSFER, topic, word
from tests.support.clickhouse import literal

HASH = topic("Transfer(address,address,uint256)")
NFT = "event Transfer(address indexed from, address indexed to, uint256 indexed id)"
RENAMED = "event Transfer(address indexed src, address indexed dst, uint256 wad)"
OTHER_FLAGS = "event Transfer(address indexed from, address to, uint256 indexed value)"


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
def test_rivals_with_other_flags_are_warned_of(ch, rival, warnings):
    topics, rest = f"'{HASH}', '{word(1)}', '{word(2)}', ''", f"'{word(3)}', '{TRANSFER};{rival}'"
    calls = f"_evm_name_columns({topics}, {rest}).4, evm_inspect_log([{topics}], {rest}).4"
    assert ch.rows(f"SELECT {calls}") == [[warnings, warnings]]
