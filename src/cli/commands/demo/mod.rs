//! The whole job on the bundled example: a real pass, with its registry and remote on this machine.

mod registry;

use indicatif::ProgressBar;

use crate::config::{OperatorSettings, RepoEntry};
use crate::domain::report::RunReport;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::git::create_repository;
use crate::sync::{Pass, RepoLimiter};

macro_rules! example {
    ($($file:literal),*) => { [$(($file, include_str!(concat!("../../../../examples/fleet/", $file)))),*] };
}

const FILES: [(&str, &str); 4] =
    example!("apps/shop.yaml", "apps/worker.yaml", "flux/automation.yaml", "flux/policies.yaml");

pub async fn run(progress: ProgressBar) -> Result<RunReport, Diagnostic> {
    let scratch = crate::sys::scratch::ScratchFolder::new().map_err(|error| {
        let cause = format!("cannot make a scratch folder: {error}");
        Problem::new(cause, "set TMPDIR to a writable folder").general(Code::Git)
    })?;
    let remote = scratch.path().join("fleet.git");
    create_repository(&remote, &FILES).await.map_err(|problem| problem.general(Code::Git))?;
    let registry = registry::start().await.map_err(|error| {
        let cause = format!("cannot start the example's registry: {error}");
        Problem::new(cause, "allow listening on 127.0.0.1").general(Code::Registry)
    })?;
    let settings = OperatorSettings::of_one(RepoEntry {
        url: remote.display().to_string(),
        ..RepoEntry::default()
    });
    let routes = settings.routes(&[format!("*=http://{registry}")], &[])?;
    let cache_dir = Some(scratch.path().join("cache"));
    let pass = Pass { progress, ..Pass::new(routes, cache_dir, RepoLimiter::new(None)) };
    Ok(pass.run(&settings.repositories(|_| None)?).await)
}
