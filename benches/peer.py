"""The event decoder of agnosticeng/ch-evm, set up as well as it can be, beside ours."""

import shutil
from pathlib import Path

from benches.dump import repeat
from benches.functions import LOGS, count_decoded, decoding
from benches.timing import Case
from tests.support.clickhouse import ClickHouse

DECLARATION = """<functions><function>
    <name>peer_decode_event</name><type>executable_pool</type>
    <command>peer function evm-decode-event</command><format>ArrowStream</format>
    <argument><name>topics</name><type>Array(FixedString(32))</type></argument>
    <argument><name>data</name><type>String</type></argument>
    <argument><name>abis</name><type>Array(String)</type></argument>
    <return_type>String</return_type><stderr_reaction>log</stderr_reaction>
    <command_read_timeout>120000</command_read_timeout></function></functions>"""

# It reads only Arrow's binary type, and is fastest without compression.
SETTINGS = """SETTINGS output_format_arrow_string_as_string = 0,
    output_format_arrow_compression_method = 'none'"""

# Its keys are positions, so it is spared the parameters' names.
UNNAMED = r"""arrayMap(text -> replaceAll(
    replaceRegexpAll(replaceAll(text, ' indexed', '#'), ' [\\w$]+([,)])', '\\1'), '#', ' indexed'),
    arrayFilter(text -> startsWith(text, 'event '), JSONExtract(signature, 'Array(String)')))"""


def peer_cases(clickhouse: ClickHouse, binary: Path, rows: int) -> list[Case]:
    shutil.copy(binary, clickhouse.udfs / "peer")
    (clickhouse.udfs / "peer_function.xml").write_text(DECLARATION)
    clickhouse.run("SYSTEM RELOAD FUNCTIONS")
    repeat(clickhouse, "logs_raw", LOGS, rows)
    columns = f"CAST(topics AS Array(FixedString(32))) AS topics, data, {UNNAMED} AS signatures"
    repeat(clickhouse, "logs_peer", f"SELECT {columns} FROM ({LOGS})", rows)
    ours = decoding("log", "raw", "signature", rows, "evm_decode_log, raw", None)
    text = "peer_decode_event(topics, data, signatures)"
    decoded = count_decoded(f"JSONExtractRaw({text}, 'value')", "logs_peer", SETTINGS)

    def case(name: str, expression: str) -> Case:
        query = count_decoded(expression, "logs_peer", SETTINGS)
        return Case(name, query, rows, ours, "evm-decode-event", decoded)

    as_map = f"JSONExtract({text}, 'value', 'inputs', 'Map(String, String)')"
    return [ours, case("ch-evm, as a map", as_map), case("ch-evm, as unparsed JSON", text)]
