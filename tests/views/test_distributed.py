"""A Distributed table whose two shards are both the embedded engine, so each row arrives twice."""

import subprocess
import sys

from tests.support.clickhouse import ROOT

# A cluster needs a configuration file, and so an engine in a process of its own. Shards at the
# engine's own port are read without a connection; the port is held so that it is no one else's.
SCRIPT = """
import pathlib, re, socket, sys, chdb
from chain import *
from tests.support.clickhouse import ClickHouse
from tests.support.server import Server
from tests.support.tables import create_raw_tables

folder, held = pathlib.Path(sys.argv[1]), socket.socket()
held.bind(("127.0.0.1", 0))
port = held.getsockname()[1]
shard = f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
(folder / "config.xml").write_text(f'''<clickhouse><tcp_port>{port}</tcp_port>
    <remote_servers><two>{shard * 2}</two></remote_servers></clickhouse>''')
connect = chdb.connect
chdb.connect = lambda address: connect(f"{address}&config-file={folder}/config.xml")
ch = ClickHouse(folder)
create_raw_tables(ch)
ch.run(evm_decode("sql", "registry"))
register(ch, (address(0), "erc20"))
insert(ch, "logs", *(transfer(101, 0, address(0), v, version=v) for v in (1, 2)))
insert(ch, "traces", trace(101, 0, "0", address(0), payment(3)))
for table in ("logs", "traces"):
    ch.run(f"CREATE TABLE all_{table} AS {table} ENGINE = Distributed(two, sandbox, {table})")
ch.run('''CREATE TABLE own ENGINE = ReplacingMergeTree(v) ORDER BY v
    AS SELECT * EXCEPT version, assumeNotNull(version) AS v FROM logs;
    CREATE TABLE all_own AS own ENGINE = Distributed(two, sandbox, own)''')
with Server(ch).in_thread() as url:
    for look in [["--url", url], []]:
        tables = ["--logs", "all_logs", "--traces", "all_traces"]
        script = create(ch, "views", *tables, *look, only="decoded_(logs|traces)(_by_block)?")
        assert not look or " IN (SELECT" not in re.sub("GLOBAL (NOT )?IN", "", script)
        for twin in ("", "_by_block(from_block = 1, to_block = 200)"):
            print(*column(ch, f"SELECT decoded_params['value'] FROM decoded_logs{twin}"), end="")
            print(*column(ch, f"SELECT decoded_input['value'] FROM decoded_traces{twin}"), end=" ")
    create(ch, "views", "--logs", "all_own", "--url", url, only="decoded_logs")
    print(*column(ch, "SELECT decoded_params['value'] FROM decoded_logs"), end="")
ch.close()
"""


def test_views(tmp_path):
    script = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n{SCRIPT}"
    command = [sys.executable, "-c", script, tmp_path]
    assert subprocess.check_output(command, cwd=ROOT, text=True, timeout=300) == "23 " * 4 + "2"
