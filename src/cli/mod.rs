//! The command line, which a program with optimizers of its own can offer as it is.

mod attack;
mod attractors;
mod bench;
pub(crate) mod certify;
mod check;
mod common;
mod compare;
mod frontier;
mod list;
mod margins;
mod merge;
mod networks;
mod output;
pub(crate) mod package;
mod partial;
mod progress;
mod prove;
mod query;
mod rarity;
mod replay;
pub(crate) mod request;
mod run;
mod script;
mod search;
mod show;
mod side_by_side;
mod signals;
mod tabulate;
mod train;
mod verify;

use std::ffi::OsString;
use std::io::{BufWriter, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use itertools::Itertools;

pub(crate) use self::common::{Caller, Host};
use self::common::{Common, Context};
pub use self::output::Output;
use self::package::{Defaults, is_dotted};
use crate::error::ensure;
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

const JOBS: [(&str, &[&str]); 5] = [
    ("Start here", &["check", "margins", "certify", "train"]),
    (
        "Find and replay a failure",
        &["attack", "replay", "script", "frontier", "compare", "tabulate"],
    ),
    ("Study the long run", &["attractors", "rarity", "prove", "verify"]),
    ("Run the paper's benchmark", &["bench", "query", "merge", "run", "show"]),
    ("Other", &["list", "completions"]),
];

const EXAMPLES: &str = "\
Examples:
  optgauntlet check adamw               Is its code right?
  optgauntlet margins adam:clip=1       How much can it take, beside AdamW?
  optgauntlet certify adam:lr=1e-3      Both, with what breaks it and what would help

If a run's loss spiked, call optgauntlet.diagnose in Python on its checkpoint.
With the Python package, an optimizer or a --network may be an import path:
  optgauntlet check torch.optim.AdamW:lr=1e-3 --dtype bfloat16

Exit status: 0 if the analysis ran, 1 if a gate that you asked for failed, 2 on bad input.";

#[derive(Subcommand)]
enum Command {
    Check(check::Arguments),
    Train(train::Arguments),
    Margins(margins::Arguments),
    Certify(certify::Arguments),
    Attack(attack::Arguments),
    Replay(replay::Arguments),
    Script(script::Arguments),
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

/// The command line, with a help that groups the commands by job.
fn grouped() -> clap::Command {
    let root = Arguments::command();
    let line = |name: &&str| {
        let about = root.find_subcommand(name).and_then(clap::Command::get_about);
        format!("  {name:12}{}\n", about.map(ToString::to_string).unwrap_or_default())
    };
    let jobs = JOBS.map(|(job, names)| format!("{job}:\n{}\n", names.iter().map(line).join("")));
    let usage = "{about}\n\n{usage-heading} {usage}";
    let template = format!("{usage}\n\n{}Options:\n{{options}}{{after-help}}", jobs.concat());
    root.help_template(template)
}

impl Command {
    fn execute(self, context: &Context) -> Result<Output> {
        match self {
            Command::Script(arguments) => arguments.execute(context),
            Command::Check(arguments) => arguments.execute(context),
            Command::Train(arguments) => arguments.execute(context),
            Command::Margins(arguments) => arguments.execute(context),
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
                clap_complete::generate(
                    shell,
                    &mut Arguments::command(),
                    "optgauntlet",
                    &mut script,
                );
                let script = String::from_utf8_lossy(&script).into_owned();
                Ok(Output::new(&serde_json::json!({ "script": script }), script))
            }
        }
    }
}

fn names_python(matches: &ArgMatches) -> bool {
    let Some((_, given)) = matches.subcommand() else { return false };
    ["optimizer", "optimizers", "first", "second", "like", "against"]
        .into_iter()
        .filter_map(|id| given.try_get_raw(id).ok().flatten())
        .flatten()
        .any(|name| is_dotted(&name.to_string_lossy()))
}

/// Runs a command and saves its files.
pub(crate) fn carry_out(matches: &ArgMatches, host: Host, caller: Caller) -> Result<Output> {
    let Arguments { command, common } =
        Arguments::from_arg_matches(matches).map_err(|error| Error::Invalid(error.to_string()))?;
    ensure!(
        common.defaults == Defaults::default() || names_python(matches),
        "--dtype and --layout are for Python optimizers, such as torch.optim.Adam; built-in rules compute in float64"
    );
    common.with_context(host, caller, |context| {
        let mut output = command.execute(context)?;
        let writes_nothing = output.files.is_empty() && output.folders.is_empty();
        let mut save = || context.save(&mut output.folders, &output.files);
        match (writes_nothing, context.owns_process) {
            (true, _) => {}
            (_, true) => signals::uninterrupted(save)?,
            (_, false) => save()?,
        }
        Ok(output)
    })
}

/// Runs a command and saves its files, without printing its result. The arguments begin with the
/// command's name. Setting `interrupt` ends it with [`Error::Interrupted`].
pub fn execute(
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    registry: &Registry,
    interrupt: Arc<AtomicBool>,
) -> Result<Output> {
    let matches = Arguments::command().try_get_matches_from(arguments);
    let matches = matches.map_err(|error| Error::Invalid(error.to_string()))?;
    carry_out(&matches, Host::Rust(registry), Caller::Library(interrupt)).map(Output::whole)
}

/// Runs a command as the `optgauntlet` program does, and returns its exit status. The arguments
/// begin with the command's name.
pub fn main(
    arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    registry: &Registry,
) -> u8 {
    program(arguments.into_iter().map(Into::into).collect(), Host::Rust(registry))
}

pub(crate) fn program(arguments: Vec<OsString>, host: Host) -> u8 {
    let matches = match grouped().try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(usage) => {
            usage.print().ok();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let finished = carry_out(&matches, host, Caller::Program).and_then(|output| {
        print(&output, matches.get_flag("json"))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_each_command_under_one_job() {
        let listed = JOBS.iter().flat_map(|(_, names)| names.iter().copied()).sorted();
        let root = Arguments::command();
        assert!(listed.eq(root.get_subcommands().map(clap::Command::get_name).sorted()));
    }
}
