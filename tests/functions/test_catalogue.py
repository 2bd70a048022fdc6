"""`'known'` on real blocks: how much it names, and that it reads as the contracts' own ABIs do."""

import pytest

from tests.support.clickhouse import literal

TOPICS = "[topic0, topic1, topic2, topic3]"
SOURCES = {
    "log": ("mainnet_logs", "address", f"{TOPICS}, data", "1"),
    "call": ("mainnet_traces", "action_to", "action_input", "length(action_input) >= 4"),
}


def rows_of(corpus, kind):
    table, address, arguments, where = SOURCES[kind]
    return f"""
        SELECT *, '0x' || lower(hex({address})) AS contract_address,
            evm_inspect_{kind}({arguments}, 'known') AS known
        FROM file({literal(corpus / f"{table}.parquet")}) WHERE {where}"""


@pytest.mark.parametrize(("kind", "share"), [("log", 0.94), ("call", 0.78)])
def test_the_share_that_it_names(ch, corpus, kind, share):
    assert ch.value(f"SELECT avg(known.name != '') FROM ({rows_of(corpus, kind)})") >= share


@pytest.mark.parametrize("kind", SOURCES)
def test_values_are_those_of_the_contracts_own_abi(ch, corpus, kind):
    [[compared, wrong]] = ch.rows(f"""
        SELECT count(), groupUniqArrayIf(5)((known.signature, own.signature),
            known.signature != own.signature OR known.warnings != own.warnings
            OR {bare("known")} != {bare("own")})
        FROM (
            SELECT known, evm_inspect_{kind}({SOURCES[kind][2]}, abi_json) AS own
            FROM ({rows_of(corpus, kind)}) AS rows
            JOIN file({literal(corpus / "mainnet_abis.csv")}, CSVWithNames) AS abis
                ON rows.contract_address = lower(abis.contract_address)
        ) WHERE known.name != '' AND own.name != '' SETTINGS max_block_size = 256""")
    assert compared > 2000
    assert wrong == []


def bare(result):
    """The values without the keys inside tuples, which differ from contract to contract."""
    return rf"""arrayMap(v -> replaceRegexpAll(v, '"\\w*":', ''), mapValues({result}.params))"""


def test_one_hash_is_read_by_its_count_of_topics(ch):
    def decoded(topics, words):
        topic0 = "ddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
        topics = literal([topic0, *(f"{n:064x}" for n in topics)])
        data = literal("".join(f"{n:064x}" for n in words))
        return ch.value(f"SELECT evm_decode_log({topics}, {data}, 'known')")

    parties = {"from": f"0x{1:040x}", "to": f"0x{2:040x}"}
    assert decoded([1, 2], [3]) == parties | {"value": "3"}
    assert decoded([1, 2, 3], []) == decoded([], [1, 2, 3]) == parties | {"tokenId": "3"}
    assert decoded([1], [2, 3]) == {}
