"""A Distributed table whose two shards are one server, so each row arrives twice."""

from chain import address, column, create, insert, payment, register, trace, transfer
from tests.support.clickhouse import cluster_xml, evm_decode, free_port
from tests.support.tables import create_raw_tables


def test_views(start_server):
    port = free_port()
    ch = start_server(tcp_port=port, config=cluster_xml("two", [port, port]))
    create_raw_tables(ch)
    ch.run(evm_decode("sql", "registry"))
    register(ch, (address(0), "erc20"))
    insert(ch, "logs", *(transfer(101, 0, address(0), v, version=v) for v in (1, 2)))
    insert(ch, "traces", trace(101, 0, "0", address(0), payment(3)))
    for table in ("logs", "traces"):
        ch.run(f"CREATE TABLE all_{table} AS {table} ENGINE = Distributed(two, sandbox, {table})")
    ch.run("""CREATE TABLE own ENGINE = ReplacingMergeTree(v) ORDER BY v
        AS SELECT * EXCEPT version, assumeNotNull(version) AS v FROM logs;
        CREATE TABLE all_own AS own ENGINE = Distributed(two, sandbox, own)""")
    tables = ["--logs", "all_logs", "--traces", "all_traces"]
    create(ch, "views", *tables, only="decoded_(logs|traces)(_by_block)?")
    for twin in ("", "_by_block(from_block = 1, to_block = 200)"):
        assert column(ch, f"SELECT decoded_params['value'] FROM decoded_logs{twin}") == ["2"]
        assert column(ch, f"SELECT decoded_input['value'] FROM decoded_traces{twin}") == ["3"]
    create(ch, "views", "--logs", "all_own", only="decoded_logs")
    assert column(ch, "SELECT decoded_params['value'] FROM decoded_logs") == ["2"]
