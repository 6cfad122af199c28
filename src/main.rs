fn main() -> std::process::ExitCode {
    pmb::cli::main()
}
