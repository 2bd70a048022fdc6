import json
from pathlib import Path

import pytest

from chain import code
from tests.support.clickhouse import literal

LINES = (Path(__file__).parent.parent / "cases" / "field_cases.jsonl").read_bytes().splitlines()


@pytest.mark.parametrize("case", list(map(json.loads, LINES)), ids=lambda case: case["id"])
def test_field_case(ch, case):
    kind, abi = case["kind"], literal(case["abi"])
    values = [case["topics"], case["data"]] if kind == "log" else [case["input"]]
    given = ", ".join(f"materialize({literal(value)})" for value in values)
    [[constant, per_row, params]] = ch.rows(f"""
        SELECT evm_inspect_{kind}({given}, {abi}), evm_inspect_{kind}({given}, materialize({abi})),
            evm_decode_{kind}({given}, {abi})""")
    assert constant == per_row
    assert params == constant["params"]
    assert [list(pair) for pair in params.items()] == case["params"]
    found = [constant["name"], constant["warnings"], code(constant["error"])]
    rivals = ["ambiguous_abi"] * (case["id"] == "same-topic-count-clean-layout-wins")
    assert found == [case["name"], rivals + case["warnings"], case["error"]]
