//! The program in the bundle for ClickHouse Cloud, which starts it with no arguments.

fn main() -> anyhow::Result<()> {
    evm_decode::serve_cloud()
}
