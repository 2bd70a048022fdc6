"""A model follows the seeds' `chain_id`, as the views do."""

from models import LATE, REGISTRY, TOKEN, logs

from chain import ALICE, BOB, insert, log, register, topic, word
from tests.support.clickhouse import evm_decode
from tests.support.tables import load_seeds

ABIS = {
    1: "event Handed(address indexed giver, address taker)",
    10: "event Handed(address giver, address indexed taker)",
}


def test_each_chain_has_its_own_abi(warehouse, project, tmp_path):
    ch, folder = warehouse, tmp_path / "folder"
    for contract, chain in [(TOKEN, 1), (TOKEN, 10), (LATE, 1)]:
        (tmp_path / "abi").write_text(ABIS[chain])
        options = ["--chain", chain, "--csv", folder / "contracts_abi.csv", "--regen"]
        evm_decode("abi", "add", contract, tmp_path / "abi", *options)
    load_seeds(ch, folder)
    register(ch, (TOKEN, ""))
    insert(ch, "contracts_registry", *({"address": LATE, "chain_id": chain} for chain in ABIS))
    topics = [topic("Handed(address,address)"), word(ALICE)]
    insert(ch, "logs", log(101, 0, TOKEN, topics, word(BOB)))
    ch.run("""CREATE TABLE raw_logs ENGINE = MergeTree ORDER BY chain_id
        AS SELECT *, arrayJoin([1, 10]) AS chain_id FROM logs""")

    project.add(
        m=logs(REGISTRY, "extra_columns=['chain_id']", source="source('execution', 'raw_logs')"),
        chainless=logs(REGISTRY),
        listed="SELECT * FROM {{ ref('contracts_registry') }}",
    )
    project.add_tests(listed=[{"evm_decode.every_contract_has_abi": {"name": "abi"}}])
    assert "does not say which chain" in project.attempt("run").nodes["chainless"].message
    assert project.attempt("test").nodes["abi"].failures == 1
    query = "SELECT chain_id, decoded_params['giver'] FROM m ORDER BY 1"
    assert ch.rows(query) == [[1, ALICE], [10, BOB]]
