#!/bin/sh
# Uploads the bundle beside this script to ClickHouse Cloud, and attaches it to a service,
# which is woken if it is idle.
set -eu
cd "$(dirname "$0")"

case "${1-}:$#" in
  create:1) clickhousectl cloud udf create --file evm_decode_udf.json --artifact evm_decode_udf.zip ;;
  upgrade:1) clickhousectl cloud udf version create evm_decode_udf --file evm_decode_udf.json --artifact evm_decode_udf.zip ;;
  status:1) clickhousectl cloud udf get evm_decode_udf ;;
  attach:2) clickhousectl cloud udf attach evm_decode_udf "$2" --wake ;;
  *)
    echo "Run '$0 create', or '$0 upgrade' if evm_decode_udf exists." >&2
    echo "Once '$0 status' says ready, run '$0 attach SERVICE_ID', and then functions.sql on the service." >&2
    exit 2
    ;;
esac
