"""Decodes a made-up sample in a local ClickHouse, or runs your own SQL there."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.support.clickhouse import ClickHouse, statements
from tests.support.sample import MARKET, POOL, TOKEN
from tests.support.tables import create_sample_views, load_sample

TOPICS = "[topic0, topic1, topic2, topic3]"


def parameters(call: str, table: str, where: str) -> str:
    return f"""SELECT key, value
FROM (SELECT {call} AS params
      FROM {table} WHERE {where} ORDER BY block_number, transaction_index LIMIT 1)
ARRAY JOIN mapKeys(params) AS key, mapValues(params) AS value"""


def tour(folder: Path) -> dict[str, str]:
    def log(contract: str, address: str) -> str:
        abi = (folder / f"{contract}.abi").read_text().splitlines()[0]
        call = f"evm_decode_log({TOPICS}, data,\n        '{abi}')"
        return parameters(call, "logs", f"address = '{address[2:]}'")

    return {
        "A transfer": log("token", TOKEN),
        "A swap, with a negative amount": log("pool", POOL),
        "A nested tuple": log("market", MARKET),
        "A call": parameters(
            "evm_decode_call(input, 'transfer(address to, uint256 value)')",
            "transactions",
            f"to_address = '{TOKEN[2:]}'",
        ),
        "A failure, with its cause": f"""SELECT evm_inspect_log({TOPICS}, data,
    'event Transfer(address indexed from, address indexed to, uint256 value)').5 AS error
FROM logs WHERE address = '{TOKEN[2:]}' AND error != ''""",
        "Through the registry: 0x33… is a factory's child, and 0x44… a proxy": """\
SELECT contract_address, name, decoded_rows, errors
FROM decode_coverage WHERE source = 'logs' ORDER BY contract_address""",
        "An exact sum on a typed view": """\
SELECT count() AS transfers, sum(value) AS total, toTypeName(total) AS type FROM token__transfer""",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sql", nargs="?", help="run this instead of the tour; - reads stdin")
    parser.add_argument("--format", default="PrettyCompactNoEscapesMonoBlock")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        clickhouse = ClickHouse(Path(name))
        load_sample(clickhouse, Path(name))
        create_sample_views(clickhouse, Path(name))
        clickhouse.run("SET output_format_pretty_row_numbers = 0")
        try:
            if args.sql:
                for query in statements(sys.stdin.read() if args.sql == "-" else args.sql):
                    print(clickhouse.text(query, args.format), end="")
                return
            for title, query in tour(Path(name)).items():
                print(f"\n-- {title}\n{query}\n\n{clickhouse.text(query, args.format)}", end="")
            print("""\nYour own query:  make query SQL="SELECT * FROM decoded_logs LIMIT 3\"""")
        except RuntimeError as error:
            sys.exit(str(error))
        finally:
            clickhouse.close()


if __name__ == "__main__":
    main()
