//! Starts `rosetta-mock`: the server, or one run of a SQL benchmark for the load test.

use std::process::ExitCode;

use rosetta_protocol::options::Options;
use rosetta_protocol::sql_benchmark;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [command, task] if command == sql_benchmark::COMMAND => {
            rosetta_mock::sql_benchmark::run(&task.to_string_lossy())
        }
        _ => rosetta_mock::serve(Options::from_process().unwrap_or_else(|error| error.exit())),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
