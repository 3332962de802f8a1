/// The server's allocator, since the `sql` experiments run its code in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rosetta_loadtest::cli::main()
}
