"""The Python drivers. Each announces a protocol revision, which shapes the blocks of the UDF."""

import clickhouse_connect
import clickhouse_driver
import pytest

from chain import ALICE, BOB, PAY, TRANSFER, ZERO, payment, topic, word
from tests.support.clickhouse import literal

pytestmark = pytest.mark.usefixtures("real_server")


@pytest.fixture(params=["clickhouse-connect", "clickhouse-driver"])
def query(request, ch):
    if request.param == "clickhouse-connect":
        with clickhouse_connect.get_client(
            host="127.0.0.1", port=ch.port, database=ch.database
        ) as client:
            yield lambda sql: client.query(sql).result_rows
    else:
        with clickhouse_driver.Client("127.0.0.1", ch.tcp_port, database=ch.database) as client:
            yield client.execute


def test_a_log_a_call_and_a_failure(query):
    topics = [topic("Transfer(address,address,uint256)"), word(ALICE), word(ZERO)]
    [(log, call, error)] = query(f"""SELECT
        evm_decode_log({literal(topics)}, '{word(2**200)}', {literal(TRANSFER)}),
        evm_decode_call('{payment(7)}', {literal(PAY)}),
        evm_inspect_log({literal(topics)}, '00', {literal(TRANSFER)}).5""")
    assert log == {"from": ALICE, "to": ZERO, "value": str(2**200)}
    assert call == {"to": BOB, "value": "7"}
    assert error.startswith("data_too_short")


@pytest.mark.parametrize("kind", ["String", "Nullable(String)", "LowCardinality(String)"])
def test_stored_columns_that_are_mostly_empty(ch, query, kind):
    """ClickHouse keeps such a column in a sparse form, which newer revisions may pass on."""
    calldata = f"concat('{payment(0)[:-64]}', leftPad(hex(number), 64, '0'))"
    ch.run(f"""CREATE TABLE calls (n UInt64, input {kind}) ENGINE = MergeTree ORDER BY n AS
        SELECT number, if(number % 100 = 0, {calldata}, defaultValueOfTypeName('{kind}'))
        FROM numbers(30000)""")
    rows = query(f"""SELECT n, evm_decode_call(input, {literal(PAY)})['value'] AS value FROM calls
        WHERE value != '' ORDER BY n SETTINGS max_block_size = 7000""")
    assert [tuple(row) for row in rows] == [(n, str(n)) for n in range(0, 30000, 100)]
