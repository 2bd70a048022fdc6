# ClickHouse with the functions, and a scanner that fills it from an Ethereum node.
services:
  clickhouse:
    build:
      context: .
      target: server
    environment:
      CLICKHOUSE_PASSWORD: &password ${CLICKHOUSE_PASSWORD:?choose a password for ClickHouse}
    ports:
      - 127.0.0.1:8123:8123
      - 127.0.0.1:9000:9000
    volumes:
      - data:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    healthcheck:
      # By name: while the SQL functions are being loaded, a first server answers on loopback alone.
      test: [CMD, wget, --quiet, --spider, "http://clickhouse:8123/ping"]
      interval: 5s
      start_period: 2m
    restart: unless-stopped

  scanner:
    build:
      context: .
      target: commands
    command: [scan, --dir, /contracts, --follow]
    environment:
      ETH_RPC_URL: ${ETH_RPC_URL:?give the URL of an Ethereum node}
      CLICKHOUSE_URL: http://clickhouse:8123
      CLICKHOUSE_PASSWORD: *password
    volumes:
      - type: bind
        source: ${CONTRACTS_DIR:-./contracts}
        target: /contracts
        read_only: true
    depends_on:
      clickhouse:
        condition: service_healthy
    init: true
    restart: unless-stopped

volumes:
  data:
