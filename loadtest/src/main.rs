/// The built-in generator allocates for each request, so it gets the server's fast allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rosetta_loadtest::cli::main()
}
