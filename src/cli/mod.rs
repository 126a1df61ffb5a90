//! The command line, which a program with optimizers of its own can offer as it is.

mod attack;
mod attractors;
mod bench;
mod certify;
mod check;
mod common;
mod compare;
mod frontier;
mod list;
mod merge;
mod networks;
mod output;
mod partial;
mod progress;
mod prove;
mod query;
mod rarity;
mod replay;
mod run;
mod search;
mod show;
mod signals;
mod tabulate;
mod train;
mod verify;

use std::ffi::OsString;
use std::io::{BufWriter, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{CommandFactory, Parser, Subcommand};

use self::common::{Caller, Common, Context};
pub use self::output::Output;
use crate::{Error, Registry, Result};

/// Crash-tests stochastic gradient optimizers.
#[derive(Parser)]
#[command(name = "optgauntlet", version, no_binary_name = true, bin_name = "optgauntlet", after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  optgauntlet check adamw               Is its code right?
  optgauntlet train lion                How well does it train, and at which rates?
  optgauntlet certify adam:lr=1e-3      Is it safe, what breaks it, and what mends it?
  optgauntlet attack momentum:lr=0.01   Get one counterexample
  optgauntlet bench                     Run the standard benchmark

Exit status: 0 if the analysis ran, 1 if a gate that you asked for failed, 2 on bad input.";

#[derive(Subcommand)]
enum Command {
    Check(check::Arguments),
    Train(train::Arguments),
    Certify(certify::Arguments),
    Attack(attack::Arguments),
    Replay(replay::Arguments),
    Frontier(frontier::Arguments),
    Attractors(attractors::Arguments),
    Rarity(rarity::Arguments),
    Prove(prove::Arguments),
    Verify(verify::Arguments),
    Bench(bench::Arguments),
    Query(query::Arguments),
    Merge(merge::Arguments),
    Tabulate(tabulate::Arguments),
    Run(run::Arguments),
    Compare(compare::Arguments),
    Show(show::Arguments),
    List(list::Arguments),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(optgauntlet completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Arguments {
    fn execute(self, registry: &Registry, caller: Caller) -> Result<Output> {
        self.common.with_context(registry, caller, |context: &Context| match self.command {
            Command::Check(arguments) => arguments.execute(context),
            Command::Train(arguments) => arguments.execute(context),
            Command::Certify(arguments) => arguments.execute(context),
            Command::Tabulate(arguments) => arguments.execute(),
            Command::Attack(arguments) => arguments.execute(context),
            Command::Replay(arguments) => arguments.execute(context),
            Command::Frontier(arguments) => arguments.execute(context),
            Command::Attractors(arguments) => arguments.execute(context),
            Command::Rarity(arguments) => arguments.execute(context),
            Command::Prove(arguments) => arguments.execute(context),
            Command::Verify(arguments) => arguments.execute(context),
            Command::Bench(arguments) => arguments.execute(context),
            Command::Query(arguments) => arguments.execute(context),
            Command::Merge(arguments) => arguments.execute(context),
            Command::Run(arguments) => arguments.execute(context),
            Command::Compare(arguments) => arguments.execute(context),
            Command::Show(arguments) => arguments.execute(context),
            Command::List(arguments) => arguments.execute(context),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "optgauntlet", &mut script);
                let script = String::from_utf8_lossy(&script).into_owned();
                Ok(Output::new(&serde_json::json!({ "script": script }), script))
            }
        })
    }
}

/// Runs a command without printing its result or saving its [`Output::files`]. The arguments begin
/// with the command's name. Setting `interrupt` ends it with [`Error::Interrupted`].
pub fn execute(
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    registry: &Registry,
    interrupt: Arc<AtomicBool>,
) -> Result<Output> {
    let arguments =
        Arguments::try_parse_from(arguments).map_err(|error| Error::Invalid(error.to_string()))?;
    arguments.execute(registry, Caller::Library(interrupt)).map(Output::whole)
}

/// Runs a command as the `optgauntlet` program does, and returns its exit status. The arguments
/// begin with the command's name.
pub fn main(
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    registry: &Registry,
) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            usage.print().ok();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let json = arguments.common.json;
    let finished = arguments.execute(registry, Caller::Program).and_then(|output| {
        if !output.files.is_empty() {
            signals::uninterrupted(|| output.save())?;
        }
        print(&output, json)?;
        Ok(u8::from(output.gate_failed))
    });
    match finished {
        Ok(status) => status,
        // Only an optimizer can have asked for this, and its caller says why.
        Err(Error::Interrupted) => 130,
        Err(error) => {
            writeln!(std::io::stderr(), "error: {error}").ok();
            2
        }
    }
}

/// A reader that has seen enough and closed the pipe is no error.
fn print(output: &Output, json: bool) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout());
    let written = match json {
        true => output.write_json(&mut out),
        false => write!(out, "{}", output.text.trim_end()),
    };
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::file("write", "the output".as_ref(), error))
        }
        _ => Ok(()),
    }
}
