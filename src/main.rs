//! The `optgauntlet` command.

use std::process::ExitCode;

use optgauntlet::{Registry, cli};

fn main() -> ExitCode {
    cli::main(std::env::args_os().skip(1), &Registry::default()).into()
}
