fn main() -> std::process::ExitCode {
    fx_proxy::main()
}
