"""Real chain data and ethers' vectors, against results from an independent decoder."""

import pytest

from tests.support.clickhouse import literal

RAW = "unhex(substring({}, 3))"
RAW_TOPICS = f"arrayMap(t -> {RAW.format('t')}, topics)"


def mismatches(ch, table, kind, arguments, abi, prefix="", where="1"):
    """The count of rows checked, and the first few that differ."""
    named = "" if kind == "output" else f"r.1 = {prefix}name AND r.2 = {prefix}signature AND"
    [[checked, wrong]] = ch.rows(f"""
        SELECT count(), groupArrayIf(5)((id, r), NOT ifNull({named}
            mapKeys(r.3) = {prefix}keys AND mapValues(r.3) = {prefix}values
            AND r.4 = {prefix}warnings AND splitByChar(':', r.5)[1] = {prefix}error
            AND decoded = r.3, 0))
        FROM (
            SELECT *, evm_inspect_{kind}({arguments}, {abi}) AS r,
                evm_decode_{kind}({arguments}, {abi}) AS decoded
            FROM {table} WHERE {where}
        ) SETTINGS max_block_size = 256""")
    return checked, wrong


@pytest.fixture
def union(corpus):
    return f"(SELECT * FROM file({literal(corpus / 'mainnet_abi_union.json')}, RawBLOB))"


@pytest.fixture
def load(ch, corpus):
    def load(name):
        source = f"file({literal(corpus / f'{name}.parquet')})"
        ch.run(f"CREATE TABLE {name} ENGINE = Log AS SELECT * FROM {source}")
        return name

    return load


@pytest.mark.parametrize("arguments", ["topics, data", f"{RAW_TOPICS}, {RAW.format('data')}"])
def test_logs(ch, load, union, arguments):
    assert mismatches(ch, load("expected_logs"), "log", arguments, union) == (12131, [])


@pytest.mark.parametrize("form", ["{}", RAW], ids=["hex", "raw"])
def test_calls_outputs_and_reverts(ch, load, union, form):
    table = load("expected_calls")
    call, output, revert = map(form.format, ["input", "output", "revert"])
    # One call carries plain text, which as raw bytes cannot be told from damaged hex.
    where = f"NOT match({call}, '^[ -~]{{8,}}$')" if form == RAW else "1"
    assert mismatches(ch, table, "call", call, union, where=where) == (5706 - (form == RAW), [])
    has_outputs = "notEmpty(output_keys) OR output_error != ''"
    checked, wrong = mismatches(
        ch, table, "output", f"{call}, {output}", union, "output_", has_outputs
    )
    assert (checked > 3000, wrong) == (True, [])
    checked, wrong = mismatches(ch, table, "revert", revert, union, "revert_", "revert IS NOT NULL")
    assert (checked > 10, wrong) == (True, [])


@pytest.mark.parametrize(
    ("name", "kind", "arguments", "prefix", "where"),
    [
        ("expected_logs", "log", "topics, data", "", "1"),
        ("expected_calls", "call", "input", "", "1"),
        ("expected_calls", "output", "input, output", "output_", "notEmpty(output_keys)"),
        ("expected_calls", "revert", "revert", "revert_", "revert IS NOT NULL"),
    ],
)
def test_the_whole_abi_in_each_row(ch, load, union, name, kind, arguments, prefix, where):
    """On a part of the rows, as all would send gigabytes through the pipe."""
    rows = f"(SELECT * FROM {load(name)} WHERE {where} ORDER BY cityHash64(id) LIMIT 500)"
    checked, wrong = mismatches(ch, rows, kind, arguments, f"materialize({union})", prefix)
    assert (checked > 10, wrong) == (True, [])


@pytest.mark.parametrize(
    ("name", "kind", "arguments", "count"),
    [("abi_vectors", "call", "input", 3478), ("event_vectors", "log", "topics, data", 1438)],
)
def test_vectors(ch, load, name, kind, arguments, count):
    table = load(name)
    assert mismatches(ch, table, kind, arguments, "abi") == (count, [])
    # A block of one row takes the way of a constant ABI: into an index, and out of its bucket.
    entry, lead = ("event", "topics[1]") if kind == "log" else ("function", "input")
    ch.run(f"""CREATE TABLE excerpts ENGINE = Log AS
        SELECT *, _evm_bucket(_evm_abi_index('{entry}', abi), {lead}) AS excerpt FROM {table}
        SETTINGS max_block_size = 1""")
    assert ch.value("SELECT countIf(excerpt = abi) FROM excerpts") == 0
    assert mismatches(ch, "excerpts", kind, arguments, "excerpt") == (count, [])
