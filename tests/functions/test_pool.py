"""The pool of processes under load and after faults."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from chain import PAY, payment
from tests.support.clickhouse import ClickHouse, literal, udf_processes

INPUT = f"concat('{payment(0)[:-64]}', leftPad(hex(number), 64, '0'))"
IS_RIGHT = f"evm_decode_call({INPUT}, {literal(PAY)})['value'] = toString(number)"


def right_rows(count, settings="max_threads = 2"):
    return f"SELECT countIf({IS_RIGHT}) FROM numbers_mt({count}) SETTINGS {settings}"


def pool_name(ch):
    """Cloud has one pool for all functions."""
    return "evm_decode_udf" if ch.wire == "cloud" else "_evm_decode_call"


def kill_decoders(ch):
    """Returns how many there were."""
    pids = [
        pid
        for pid, arguments in udf_processes(ch.udfs)
        if ch.wire == "cloud" or "evm_decode_call" in arguments
    ]
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    return len(pids)


def assert_recovers(ch, killed, count):
    """ClickHouse finds out that a pooled process is dead only by failing a query on it. Each
    may fail one, and the pool must mend itself without a reload."""
    failures = 0
    for _ in range(killed + 3):
        try:
            assert ch.value(right_rows(count)) == count
        except RuntimeError as error:
            assert pool_name(ch) in str(error)
            failures += 1
    # A dead process that no query has met yet must not fail the next test.
    ch.run("SYSTEM RELOAD FUNCTIONS")
    assert killed > 0 and failures <= killed


def test_thousands_of_blocks_of_changing_size(ch):
    [[right, rows, sizes, blocks]] = ch.rows(f"""
        SELECT countIf({IS_RIGHT}), count(), uniq(size), round(sum(1 / size))
        FROM (SELECT number, blockSize() AS size FROM numbers(120000)
            WHERE number % 40 < cityHash64(intDiv(number, 40)) % 41)
        SETTINGS max_block_size = 40""")
    assert right == rows
    assert sizes >= 40 and blocks > 2500


def test_two_queries_at_once(ch):
    half = f"SELECT countIf({IS_RIGHT}) FROM numbers({{}}, 200000)"
    query = f"{half.format(0)} UNION ALL {half.format(10**9)}"
    rows = ch.rows(f"SELECT * FROM ({query}) SETTINGS max_block_size = 999, max_threads = 4")
    assert rows == [[200000], [200000]]


def test_a_limit_that_stops_early(ch):
    for _ in range(5):
        assert ch.rows(f"SELECT {IS_RIGHT} FROM numbers_mt(100000000) LIMIT 2") == [[1], [1]]
    assert ch.value(right_rows(1000)) == 1000


def test_a_cancelled_query(ch):
    for _ in range(3):
        with pytest.raises(RuntimeError, match="TIMEOUT_EXCEEDED|Timeout exceeded"):
            ch.value(right_rows(10**10, "max_execution_time = 0.2"))
        assert ch.value(right_rows(300000)) == 300000


def test_a_process_killed_while_idle(ch):
    ch.value(right_rows(10))
    assert_recovers(ch, kill_decoders(ch), 1000)


def test_a_process_killed_during_a_query(ch):
    ch.value(right_rows(10))
    killed = []
    killer = threading.Timer(0.3, lambda: killed.append(kill_decoders(ch)))
    killer.start()
    with pytest.raises(RuntimeError, match=pool_name(ch)):
        ch.value(right_rows(10**9))
    killer.join()
    assert_recovers(ch, killed[0], 100000)


@pytest.mark.usefixtures("self_hosted")
def test_installing_over_a_running_query(ch, cli):
    arguments = ["install", "--config-dir", ch.udfs, "--scripts-dir", ch.udfs, "--wire", ch.wire]
    results = []
    installer = threading.Thread(target=lambda: results.extend(cli(*arguments) for _ in range(30)))
    installer.start()
    while installer.is_alive():
        assert ch.value(right_rows(20000)) == 20000
        ch.run("SYSTEM RELOAD FUNCTIONS")
    assert [result.returncode for result in results] == [0] * 30


@pytest.mark.usefixtures("self_hosted")
def test_a_broken_stream_reaches_the_query_as_one_line(ch):
    config = (ch.udfs / "evm_decode_function.xml").read_text().replace("<name>_evm", "<name>broken")
    wrong_format = config.replace(">ArrowStream<", ">TSV<").replace(">Native<", ">TSV<")
    (ch.udfs / "broken_function.xml").write_text(wrong_format)
    ch.run("SYSTEM RELOAD FUNCTIONS")
    for rows in (1, 60000):
        with pytest.raises(RuntimeError, match="evm-decode: cannot read the .* on standard input"):
            ch.value(f"SELECT sum(length(broken_decode_call({INPUT}, ''))) FROM numbers({rows})")


@pytest.mark.usefixtures("self_hosted")
def test_more_queries_at_once_than_processes(engine, tmp_path):
    with ClickHouse(tmp_path, engine.wire) as ch:
        config = ch.udfs / "evm_decode_function.xml"
        config.write_text(config.read_text().replace("<pool_size>64", "<pool_size>2"))
        os.utime(config, (0, 0))  # ClickHouse looks for a change of whole seconds.
        ch.run("SYSTEM RELOAD FUNCTIONS")
        # Older engines take one query at a time, so each query also has branches.
        branches = " UNION ALL ".join([f"({right_rows(50000, 'max_block_size = 5000')})"] * 4)
        with ThreadPoolExecutor(4) as clients:
            results = clients.map(
                ch.rows, [f"FROM ({branches}) SELECT * SETTINGS max_threads = 4"] * 4
            )
        assert list(results) == [[[50000]] * 4] * 4
        assert sum("evm_decode_call" in arguments for _, arguments in udf_processes(ch.udfs)) == 2
