ARG CLICKHOUSE_VERSION=25.8

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Static, because older ClickHouse images have an older glibc than this one.
RUN deploy/build-static "$(dpkg --print-architecture)" evm-decode /evm-decode

# The commands alone, such as `scan`.
FROM debian:bookworm-slim AS commands
COPY --from=build /evm-decode /usr/local/bin/evm-decode
USER nobody
ENTRYPOINT ["evm-decode"]

# ClickHouse with the functions.
FROM clickhouse/clickhouse-server:${CLICKHOUSE_VERSION} AS server
COPY --from=build /evm-decode /usr/local/bin/evm-decode
COPY deploy/user_scripts.xml /etc/clickhouse-server/config.d/evm_decode.xml
RUN evm-decode install --wire native --config-dir /etc/clickhouse-server --scripts-dir /opt/evm-decode \
    && mkdir -p /docker-entrypoint-initdb.d \
    && evm-decode sql functions > /docker-entrypoint-initdb.d/00_evm_decode.sql
# The SQL functions live in the data volume, so each start brings them in step with the image.
ENV CLICKHOUSE_ALWAYS_RUN_INITDB_SCRIPTS=1
