"""Embedded ClickHouse with evm-decode installed, for the demo, the tests and the benchmark."""
