"""`make server`: ClickHouse on loopback, with the functions installed, until it is stopped."""

import argparse
import contextlib
import signal
from pathlib import Path

from tests.support.clickhouse import ClickHouse


def main() -> None:
    parser = argparse.ArgumentParser(prog="make server ARGS=", description=__doc__)
    parser.add_argument("--dir", type=Path, required=True, help="where the data is kept")
    parser.add_argument("--port", type=int, default=8123, help="for HTTP; 0 picks a free one")
    parser.add_argument("--tcp-port", type=int, default=0, help="0 picks a free one")
    parser.add_argument("--wire", choices=["arrow", "native", "cloud"], default="native")
    args = parser.parse_args()
    try:
        server = ClickHouse(args.dir, args.wire, port=args.port, tcp_port=args.tcp_port)
    except (OSError, RuntimeError) as error:
        raise SystemExit(f"cannot serve {args.dir} on port {args.port}: {error}") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server, contextlib.suppress(KeyboardInterrupt):
        version = server.value("SELECT version()")
        print(f"ClickHouse {version} is at {server.origin}, and TCP at port {server.tcp_port}")
        print("Stop it with Ctrl-C.", flush=True)
        server.process.wait()
        raise SystemExit("ClickHouse has stopped")


if __name__ == "__main__":
    main()
