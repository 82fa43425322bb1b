//! What `--output github` does inside GitHub Actions.

mod annotations;
mod log;
mod results;
mod summary;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::{env, io};

pub use log::{Defused, defuse, start_masking};
pub use results::Results;

use crate::config::{ForgeName, RepoEntry};

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The repository that the workflow is in.
pub fn own_repository() -> Option<RepoEntry> {
    Some(RepoEntry {
        url: format!("{}/{}", variable("GITHUB_SERVER_URL")?, variable("GITHUB_REPOSITORY")?),
        forge: ForgeName::parse("github"),
        api_url: variable("GITHUB_API_URL"),
        ..RepoEntry::default()
    })
}

/// The path from the job's workspace to `dir`, which is where an annotation's path must start.
pub fn below_workspace(dir: &Path) -> Option<String> {
    let workspace = Path::new(&variable("GITHUB_WORKSPACE")?).canonicalize().ok()?;
    let dir = dir.canonicalize().ok()?;
    let below = dir.strip_prefix(workspace).ok()?.to_str()?;
    (!below.is_empty()).then(|| below.to_owned())
}

/// Adds to the step's outputs and summary, if the runner offers them. False if the outputs were
/// lost, since later steps act on those.
pub fn record(results: &Results) -> bool {
    if let Err(error) = append("GITHUB_STEP_SUMMARY", |used| summary::page(results, used)) {
        tracing::warn!(%error, "cannot write the step's summary to GITHUB_STEP_SUMMARY");
    }
    append("GITHUB_OUTPUT", |_| results.outputs())
        .inspect_err(|error| tracing::error!(%error, "cannot write the outputs to GITHUB_OUTPUT"))
        .is_ok()
}

/// `text` is given the size that the file has already.
fn append(name: &str, text: impl FnOnce(usize) -> String) -> io::Result<()> {
    let Some(path) = variable(name) else { return Ok(()) };
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let used = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
    file.write_all(text(used).as_bytes())
}
