"""A ClickHouse server on loopback, from the chdb wheel. `tests.support.clickhouse` starts it.

chdb's one-shot entry point is `clickhouse-local` itself, which from 26.11 can open ClickHouse's own
HTTP and TCP listeners. Older engines get `tests.support.front` instead.

The folder holds `config.xml`, `users.xml` and `udfs/`. The server prints a line once it
listens. It ends when its standard input does, so it never outlives its parent.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import chdb

from tests.support import front

LISTEN = """
    SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; SELECT 1 INTO OUTFILE 'listening';
    SELECT max(sleepEachRow(1)) FROM system.numbers SETTINGS max_block_size = 1, max_threads = 1"""


def announce(listening: Path, working_folder: Path) -> None:
    while not listening.exists():
        time.sleep(0.02)
    os.chdir(working_folder)  # So that `file('name')` finds the caller's files.
    print("listening", flush=True)


def end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGKILL)


def main(folder: Path, port: int) -> None:
    listening = folder / "listening"
    listening.unlink(missing_ok=True)
    threading.Thread(target=end_with_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # An INSERT would wait for rows from there.
    threading.Thread(target=announce, args=[listening, Path.cwd()], daemon=True).start()
    os.chdir(folder)  # clickhouse-local reads ./config.xml
    data, udfs = str(folder / "data"), str(folder / "udfs")
    if [int(part) for part in chdb.engine_version.split(".")[:2]] >= [26, 11]:
        chdb._chdb.query(LISTEN, "TSV", path=data, udf_path=udfs)
    else:
        server = front.Front(chdb.connect(f"{data}?udf_path={udfs}"), port)
        listening.touch()
        server.serve_forever()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
