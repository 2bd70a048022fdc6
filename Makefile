PYTHON ?= python3
WIRES ?= arrow native

export DO_NOT_TRACK = 1

# A pytest suite keeps one core busy, so two run at once. Cargo keeps its own count of jobs.
MAKEFLAGS += --jobs=2
unexport MAKEFLAGS MFLAGS

.PHONY: demo query test test-rust lint bench fuzz build

demo: build .venv/has-clickhouse
	@.venv/bin/python -m examples.demo

# The query goes through the environment, so that no shell reads its quotes.
query: export EVM_DECODE_QUERY = $(value SQL)
query: build .venv/has-clickhouse
	@printenv EVM_DECODE_QUERY | .venv/bin/python -m examples.demo -

test: lint test-rust $(WIRES:%=test-wire-%)

test-rust:
	cargo test --locked

test-wire-%: build .venv/has-test
	.venv/bin/python -m pytest -q --wire $*

# An older ClickHouse, such as test-clickhouse-24.8. The commands' tests do not involve it.
test-clickhouse-%: build
	test -d .venv-$* || $(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install -q -r requirements/clickhouse-$*.txt -r requirements/test.txt
	for wire in $(WIRES); do \
		.venv-$*/bin/python -m pytest -q --wire $$wire --ignore tests/commands || exit; done

lint: .venv/has-test
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/lib.rs fuzz/targets/*.rs
	cargo clippy --locked --all-targets -- -D warnings
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

bench: build .venv/has-test
	@env -u RUST_BACKTRACE .venv/bin/python -m benches.harness $(ARGS)

# Needs cargo-fuzz. There is no unsafe code, so it runs without a sanitizer, on stable Rust.
fuzz:
	for target in abi data stream; do \
		cargo fuzz run --sanitizer none $$target -- -max_total_time=600 -timeout=10 || exit; done

build:
	@cargo build --locked --release --bins --examples

.venv/has-test: .venv/has-clickhouse
.venv/has-%: requirements/%.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install -q -r $<
	@touch $@
