"""`decode_status` and `--status` tell the same about each dataset."""

import json
import re

from calls import list_router
from nodes import TOKENS, Provider, Refuse

from tests.support.clickhouse import ROOT

COLUMNS = ["name", "chain_id", "block_number", "gaps", "is_healthy"]


def in_the_view(scanner):
    """It must also be what `scan --status` prints."""
    rows = scanner.ch.rows(f"SELECT {', '.join(COLUMNS)} FROM decode_status ORDER BY kind, name")
    printed = scanner.status("--json")
    lines = map(json.loads, printed.stdout.splitlines())
    assert [[line[column] for column in COLUMNS] for line in lines] == rows
    assert printed.returncode == (0 if all(row[-1] for row in rows) else 1)
    return rows


def test_each_dataset_has_a_row_with_its_gaps_and_its_last_failure(ch, cli, scanner, traded):
    def spent(method, params, result):
        if "trace" in method:
            raise Refuse("Monthly capacity limit exceeded", status=429)
        return result

    [alert] = re.findall(r"```sql alert\n(.*?)```", (ROOT / "docs/scan.md").read_text(), re.S)
    list_router(scanner, TOKENS[0])
    scanner.to_head(traded, "--into", "kept")
    logs, kept = (["logs", 31337, 8, 0, True], ["kept", 31337, 8, 0, True])
    assert in_the_view(scanner) == [logs, kept] and ch.rows(alert) == []

    with Provider(traded, spent) as provider:
        failed = scanner.attempt([provider], "--confirmations", 0, "--read", "logs,traces")
    assert failed.returncode == 1 and "quota is spent" in failed.stderr
    _, traces, _ = ch.rows("SELECT gaps, is_healthy FROM decode_status ORDER BY kind, name")
    assert traces == [1, False]
    assert ["quota is spent" in row[-1] for row in ch.rows(alert)] == [True, True]
    assert cli("sync", "--status", "--url", scanner.url).returncode == 1

    scanner.to_head(traded)
    assert in_the_view(scanner) == [logs, ["traces", *logs[1:]], kept]
    assert cli("sync", "--status", "--url", scanner.url).returncode == 0
