# A Terraform module that uploads the bundle beside it and attaches it to a service.
# Run functions.sql on the service afterwards.

terraform {
  required_providers {
    clickhouse = {
      source = "ClickHouse/clickhouse"
    }
  }
}

variable "service_id" {
  type = string
}

locals {
  udf    = jsondecode(file("${path.module}/evm_decode_udf.json"))
  bundle = "${path.module}/evm_decode_udf.zip"
}

resource "clickhouse_udf" "evm_decode" {
  function_name              = local.udf.functionName
  runtime                    = local.udf.runtime
  type                       = local.udf.type
  arguments                  = local.udf.arguments
  return_type                = local.udf.returnType
  return_name                = local.udf.returnName
  format                     = local.udf.format
  pool_size                  = local.udf.poolSize
  command_read_timeout       = local.udf.commandReadTimeout
  command_write_timeout      = local.udf.commandWriteTimeout
  max_command_execution_time = local.udf.maxCommandExecutionTime
  source_archive_path        = local.bundle
  source_archive_hash        = filebase64sha256(local.bundle)
}

resource "clickhouse_udf_attachment" "evm_decode" {
  function_name = clickhouse_udf.evm_decode.function_name
  version       = clickhouse_udf.evm_decode.version
  service_id    = var.service_id
}
