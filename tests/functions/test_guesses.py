"""Signatures from a public dump, whose `indexed` flags have to be inferred."""

from tests.support.clickhouse import literal


def test_most_real_logs_get_their_true_values(ch, corpus):
    [[logs, right, events, right_events]] = ch.rows(f"""
        WITH concat('{{"evm_decode_guess":"', signature, '"}}') AS guess,
            mapValues(evm_decode_log(topics, data, guess)) = values AS is_right
        SELECT count(), countIf(is_right), uniqExact(signature, length(topics)) AS events,
            events - uniqExactIf(signature, length(topics), NOT is_right)
        FROM file({literal(corpus / "expected_logs.parquet")}) WHERE error = ''""")
    print(f"{right} of {logs} logs, and all logs of {right_events} of {events} events")
    assert logs > 10_000
    assert right / logs > 0.95
    assert right_events / events > 0.85
