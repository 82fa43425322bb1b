//! Arguments in, reports out.

mod args;
mod commands;
mod console;
pub mod output;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use args::{Cli, Command, Common, Format};
use commands::{adopt, apply, check, demo, explain, reference, report, run};
use console::Console;

const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    let Cli { command, common } = Cli::try_parse().unwrap_or_else(|error| console::refuse(&error));
    let console = Console::new(&common, matches!(command, Command::Serve(_)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = match &runtime {
        Ok(runtime) => runtime.block_on(dispatch(command, &common, &console)),
        Err(error) => {
            let problem =
                Problem::new(format!("cannot start: {error}"), "raise the limit on open files");
            Err(problem.general(Code::Settings))
        }
    };
    crate::sys::prune::daily(cache_dir(&common).as_deref());
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(FAILED),
        Err(error) => {
            console.complain(&error);
            ExitCode::from(if error.code == Code::Settings { BAD_USAGE } else { FAILED })
        }
    }
}

/// The commands and their options.
pub fn command_line() -> clap::Command {
    Cli::command()
}

/// Whether all went well. An error is a command that could not start.
async fn dispatch(
    command: Command,
    common: &Common,
    console: &Console,
) -> Result<bool, Diagnostic> {
    let misfit = match (common.output, &command) {
        (Format::Text | Format::Json, _)
        | (Format::Sarif | Format::Github, Command::Check(_))
        | (Format::Csv, Command::Report(_))
        | (Format::Github, Command::Run(_)) => None,
        (Format::Csv, _) => Some("`--output csv` is for `report` only"),
        (Format::Sarif, _) => Some("`--output sarif` is for `check` only"),
        (Format::Github, _) => Some("`--output github` is for `run` and `check` only"),
    };
    if let Some(cause) = misfit {
        return Err(Problem::new(cause, "use `text` or `json`").general(Code::Settings));
    }
    match command {
        Command::Plan(args) => apply::plan(&args, None, common, console).await,
        Command::Apply(args) => apply::plan(&args.folder, Some(&args), common, console).await,
        Command::Check(args) => check::check(&args, common, console).await,
        Command::Explain(args) => explain::explain(&args, common, console).await,
        Command::Report(args) => report::report(args, common, console).await,
        Command::Init(args) => adopt::init(&args, common, console).await,
        Command::Migrate(args) => adopt::migrate(&args, common, console).await,
        Command::Run(args) => run::run(args, common, console).await,
        Command::Serve(args) => run::serve(args, common).await,
        Command::Completions { shell } => Ok(console.print(&reference::completions(shell))),
        Command::Schema { file } => {
            Ok(console.print(&format!("{:#}\n", reference::schema(file).as_value())))
        }
        Command::Demo => {
            let report = demo::run(console.progress()).await?;
            Ok(console.publish(&report, || output::text::demo::describe(&report))
                && !report.has_errors())
        }
    }
}

fn cache_dir(common: &Common) -> Option<PathBuf> {
    common.cache_dir.clone().or_else(default_cache_dir)
}

fn default_cache_dir() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("imagebump"))
}
