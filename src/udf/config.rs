//! The XML that declares the functions to a ClickHouse server.

use super::{FUNCTIONS, Function, Holds, Wire};

const HEADER: &str = "\
<!--
  Written by `evm-decode install`, which replaces this file.
  Queries call the functions of `evm-decode sql functions`, which wrap these.

  pool_size: processes start on demand, one for each thread that is decoding at that moment.
    Decoding is bound by the CPU, so 64 fill a large server; further threads wait their turn.
  max_command_execution_time: how long a thread may wait for a free process.
  command_read_timeout, command_write_timeout: a block takes milliseconds. These only end a stuck
    process, so they leave room for a loaded server and for the largest rows. On Arrow, a query
    that reaches its memory limit waits out the read timeout, so there it is shorter.
  stderr_reaction: the program writes to stderr only when it gives up, and the query shows why.
-->
";

/// The content of `evm_decode_function.xml`.
pub fn config_xml(wire: Wire) -> String {
    let functions: String = FUNCTIONS.iter().map(|function| declaration(function, wire)).collect();
    format!("{HEADER}<functions>\n{functions}</functions>\n")
}

fn declaration(function: &Function, wire: Wire) -> String {
    let (wire_flag, read_timeout_ms) = match wire {
        Wire::Arrow => ("", 30_000),
        Wire::Native => (" --wire native", 120_000),
    };
    let arguments = function.arguments.iter().map(|argument| {
        let (name, sql_type) = (argument.name, declared_type(argument.holds, wire));
        format!("<argument><name>{name}</name><type>{sql_type}</type></argument>")
    });
    format!(
        "    <function>
        <name>{executable}</name>
        <type>executable_pool</type>
        <command>evm-decode serve {name}{wire_flag}</command>
        <format>{format}</format>
        {arguments}
        <return_type>{returns}</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>{read_timeout_ms}</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
",
        executable = function.executable_name(),
        name = function.name,
        format = wire.clickhouse_format(),
        arguments = arguments.collect::<Vec<_>>().join("\n        "),
        returns = function.returns.sql_type(),
    )
}

/// Rows share few ABIs. Where ClickHouse casts an argument to its declared type, a Native block
/// then holds each ABI once. Its Arrow writer would spell them out again.
fn declared_type(holds: Holds, wire: Wire) -> &'static str {
    match (holds, wire) {
        (Holds::Abi(_), Wire::Native) => "LowCardinality(Nullable(String))",
        _ => holds.sql_type(),
    }
}
