PYTHON ?= python3
DIR ?= .sandbox
PORT ?= 8123
ARCHES ?= amd64 arm64
OUT ?= dist/cloud
PROFILE ?= checked
BENCH ?= harness
TARGET := $(or $(CARGO_TARGET_DIR),target)

export DO_NOT_TRACK = 1
export EVM_DECODE_PROFILE = $(PROFILE:dev=debug)
export CARGO_PROFILE_DEV_DEBUG = 0

# A pytest suite keeps one core busy, so two run at once. Cargo keeps its own count of jobs.
MAKEFLAGS += --jobs=2
unexport MAKEFLAGS MFLAGS

.PHONY: demo query server test test-rust test-package test-cloud lint bench fuzz build build-for-tests
.PHONY: static cloud release
.PRECIOUS: .venv/has-% .chdb/%/installed
.SECONDEXPANSION:

# Unoptimised, as that builds soonest. `make query PROFILE=release` is for large files.
demo query: PROFILE = dev
demo: build .venv/has-clickhouse
	@.venv/bin/python -m examples.demo

# The query goes through the environment, so that no shell reads its quotes.
query: export EVM_DECODE_QUERY = $(value SQL)
query: build .venv/has-clickhouse
	@printenv EVM_DECODE_QUERY | .venv/bin/python -m examples.demo -

server: build .venv/has-clickhouse
	@.venv/bin/python -m tests.support.server --dir "$(DIR)" --port $(PORT) $(ARGS)

test: $(addprefix suite-newest-,arrow-commands native-views native-dbt \
	native-functions ownarrow-functions arrow-pipe) test-rust lint
test-clickhouse-%: suite-%-native-dbt suite-%-arrow-views suite-%-arrow-functions suite-%-native-functions
	@true

test-rust: build-for-tests
	cargo test --locked --profile $(PROFILE)

test-package: .venv/has-test
	.ci/check-package

# The suites on the Cloud bundle, made of this machine's debug build so that it needs no cross tools.
CLOUD_TESTS ?= tests/commands/test_cloud.py tests/commands/test_check.py \
	tests/functions/test_arguments.py tests/functions/test_field_cases.py \
	tests/functions/test_corpus.py::test_logs \
	tests/views/test_decoded_views.py::test_the_newest_version_wins \
	tests/dbt_package/test_example.py::test_seed_run_run_again_and_test \
	tests/scan/test_sync.py::test_it_says_what_it_changes_and_then_has_nothing_to_do
test-cloud: build-for-tests .venv/has-test
	cargo build --locked --bin evm-decode-cloud $(cloud_features)
	$(PYTHON) deploy/cloud.py $(TARGET)/cloud --cli $(TARGET)/$(PROFILE)/evm-decode \
		$(foreach arch,amd64 arm64,--$(arch) $(TARGET)/debug/evm-decode-cloud)
	EVM_DECODE_CLOUD=$(abspath $(TARGET)/cloud) $(pytest) --wire cloud $(CLOUD_TESTS)

pytest = .venv/bin/python -m pytest -q

dbt_tests = tests/dbt_package
views_tests = tests/views
# What differs most between versions of ClickHouse.
sample_tests = tests/views/test_dedup.py tests/views/test_plans.py tests/views/test_abi_choice.py \
	tests/views/test_typed_in_sql.py::test_against_the_decoder \
	tests/store/test_audit.py::test_a_restart_doubles_no_row \
	'tests/store/test_seeded.py::test_a_sync_mends_whatever_happened_during_the_last[1]' \
	tests/dbt_package/test_sources.py::test_table_cases \
	tests/dbt_package/test_mending.py::test_far_back_the_test_finds_and_a_backfill_mends \
	tests/dbt_package/test_decoding.py::test_the_same_columns_and_rows_as_the_plain_views
functions_tests = tests/functions
# What can tell one wire from another.
pipe_tests = $(addprefix tests/functions/test_,arguments.py clients.py field_cases.py pool.py)
commands_tests = tests $(addprefix --ignore=,$(dbt_tests) $(views_tests) $(functions_tests))

# suite-CLICKHOUSE-WIRE-TESTS, such as suite-24.8-arrow-views.
part = $(word $1,$(subst -, ,$*))
chdb = $(addprefix .chdb/,$(filter-out newest,$(call part,1)))
wire = $(subst ownarrow,arrow --own-arrow-writer,$(call part,2))
suite-%: build-for-tests .venv/has-test $$(addsuffix /installed,$$(chdb))
	EVM_DECODE_CHDB=$(abspath $(chdb)) $(pytest) --wire $(wire) $($(call part,3)_tests)

suite-newest-arrow-commands suite-newest-native-dbt: .anvil/installed

lint: .venv/has-test
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/lib.rs fuzz/targets/*.rs
	cargo clippy --locked --profile $(PROFILE) --all-targets --features cloud -- -D warnings
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

# BENCH is a module of benches: harness, scan, traces or indexers.
bench: .venv/has-test $(if $(filter traces indexers,$(BENCH)),.anvil/installed)
	@cargo build --locked --release --bins --example floor
	@env -u RUST_BACKTRACE EVM_DECODE_PROFILE=release .venv/bin/python -m benches.$(BENCH) $(ARGS)

# Needs cargo-fuzz. It runs without a sanitizer, which stable Rust lacks.
fuzz:
	for target in abi data stream; do \
		cargo fuzz run --sanitizer none $$target -- -max_total_time=600 -timeout=10 || exit; done

build:
	@cargo build --locked --profile $(PROFILE)

# The program and the Rust tests at once, so that each dependency is compiled with one set of features.
build-for-tests:
	cargo test --locked --profile $(PROFILE) --no-run

static:
	for arch in $(ARCHES); do deploy/build-static $$arch evm-decode dist/evm-decode-$$arch || exit; done

cloud_features = --no-default-features --features cloud
cloud:
	for arch in $(ARCHES); do \
		deploy/build-static $$arch evm-decode-cloud $(TARGET)/cloud-$$arch $(cloud_features) || exit; done
	cargo build --locked
	$(PYTHON) deploy/cloud.py "$(OUT)" --cli $(TARGET)/debug/evm-decode \
		$(foreach arch,$(ARCHES),--$(arch) $(TARGET)/cloud-$(arch))

release: static cloud
	rm -rf dist/release
	mkdir dist/release
	cp $(ARCHES:%=dist/evm-decode-%) LICENSE-* dist/release
	tar -czf dist/release/evm-decode-cloud.tar.gz -C "$(OUT)" .
	cd dist/release && sha256sum * > SHA256SUMS

.venv/has-test: .venv/has-clickhouse
.venv/has-%: requirements/%.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install -q -r $<
	@touch $@

# An older ClickHouse. It takes its dependencies from .venv.
.chdb/%/installed: requirements/clickhouse-%.txt | .venv/has-clickhouse
	.venv/bin/pip install -q --no-deps --upgrade --target $(@D) -r $<
	@touch $@

# A real Ethereum node, for the tests of `scan`.
.anvil/installed:
	npm install --prefix .anvil --no-audit --no-fund @foundry-rs/anvil@1.7.1
	@touch $@
