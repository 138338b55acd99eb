fn main() -> std::process::ExitCode {
    fx_proxy::agent_main()
}
