fn main() -> std::process::ExitCode {
    evm_decode::run()
}
