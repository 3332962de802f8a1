fn main() -> std::process::ExitCode {
    rosetta_loadtest::cli::main()
}
