//! The terminal: results on stdout; logs, progress and usage errors on stderr.

use std::io::Write;
use std::{env, io, process, slice};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use super::args::{Common, Format, LogFormat};
use super::output::github_actions::{Defused, Results};
use super::output::{github_actions, text};
use crate::domain::types::diagnostic::Diagnostic;
use crate::sys::log::log;

pub struct Console {
    format: Format,
    logs_json: bool,
    progress: ProgressBar,
}

impl Console {
    /// A process that `stays_up` has no results but its log, so that says more.
    pub fn new(common: &Common, stays_up: bool) -> Self {
        let usual = if stays_up { LevelFilter::INFO } else { LevelFilter::WARN };
        let level = match common.verbose {
            0 => level_from_environment().unwrap_or(usual),
            1 => LevelFilter::INFO,
            _ => LevelFilter::DEBUG,
        };
        // Only our own events: those of HTTP libraries can hold headers and signed URLs.
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        let coloured = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
        let logs_json = common
            .log_format
            .map_or(stays_up && common.output == Format::Json, |format| format == LogFormat::Json);
        let stream = if common.output == Format::Github {
            github_actions::start_masking();
            BoxMakeWriter::new(Defused::default)
        } else {
            BoxMakeWriter::new(io::stderr)
        };
        let logs = tracing_subscriber::fmt::layer().with_writer(stream).with_target(false);
        let logs = if logs_json {
            logs.json().flatten_event(true).with_span_list(false).boxed()
        } else {
            logs.with_ansi(coloured).boxed()
        };
        tracing_subscriber::registry().with(logs).with(own).init();
        // The bar hides itself unless stderr is a terminal, and logs would tear it.
        let progress =
            if level > LevelFilter::WARN { ProgressBar::hidden() } else { ProgressBar::new(0) };
        if let Ok(style) = ProgressStyle::with_template("Checking [{bar:30}] {pos}/{len}") {
            progress.set_style(style.progress_chars("=> "));
        }
        Self { format: common.output, logs_json, progress }
    }

    pub fn progress(&self) -> ProgressBar {
        self.progress.clone()
    }

    /// False if the result was lost. A reader that stops early, as `head` does, loses nothing.
    pub fn publish(&self, report: &impl Serialize, text: impl FnOnce() -> String) -> bool {
        self.progress.finish_and_clear();
        let written = match self.format {
            Format::Json | Format::Sarif => serde_json::to_string_pretty(report)
                .map_err(io::Error::from)
                .and_then(|json| writeln!(io::stdout(), "{json}")),
            Format::Text | Format::Csv | Format::Github => write!(anstream::stdout(), "{}", text()),
        };
        arrived(written)
    }

    /// Prints a result as a step of a GitHub workflow, and says whether that worked.
    pub fn publish_step(&self, results: &Results, text: &str) -> bool {
        self.progress.finish_and_clear();
        self.print(&(github_actions::defuse(text) + &results.annotations()))
            & github_actions::record(results)
    }

    /// Prints a result that has one form only, and says whether that worked.
    pub fn print(&self, result: &str) -> bool {
        arrived(io::stdout().write_all(result.as_bytes()))
    }

    pub fn complain(&self, error: &Diagnostic) {
        self.progress.finish_and_clear();
        if self.format == Format::Github {
            let results = Results::of_diagnostics(slice::from_ref(error), None);
            let _ = io::stderr().write_all(results.annotations().as_bytes());
            github_actions::record(&results);
            return;
        }
        if self.logs_json {
            return log(error);
        }
        let _ = write!(anstream::stderr(), "{}", text::diagnostic(error));
    }
}

/// Ends the program with clap's words, which may repeat an argument.
pub fn refuse(error: &clap::Error) -> ! {
    let args: Vec<_> = env::args_os().collect();
    let is_step = args.iter().any(|arg| arg == "--output=github")
        || args.windows(2).any(|pair| pair == ["--output", "github"]);
    if !is_step || !error.use_stderr() {
        error.exit();
    }
    let _ = Defused::default().write_all(error.to_string().as_bytes());
    process::exit(error.exit_code())
}

fn arrived(written: io::Result<()>) -> bool {
    let lost = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
    lost.inspect(|error| tracing::error!(%error, "cannot write the result")).is_none()
}

/// `RUST_LOG`, as `debug` or `imagebump=debug`.
fn level_from_environment() -> Option<LevelFilter> {
    let targets: Targets =
        env::var("RUST_LOG").ok().filter(|value| !value.is_empty())?.parse().ok()?;
    let own = targets.iter().find(|(target, _)| *target == env!("CARGO_CRATE_NAME"));
    own.map(|(_, level)| level).or(targets.default_level())
}
