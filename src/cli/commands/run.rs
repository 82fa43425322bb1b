//! The commands that serve repositories: `run` once, and `serve` until it is stopped.

use std::env;

use crate::cli::args::{Common, Format, Run};
use crate::cli::console::Console;
use crate::cli::output::github_actions::Results;
use crate::cli::output::{github_actions, text};
use crate::cli::{args, cache_dir};
use crate::config::{OperatorSettings, RepoEntry};
use crate::domain::types::diagnostic::Diagnostic;
use crate::serve::ServeOptions;
use crate::sync::{Pass, RepoLimiter, discover};

pub async fn run(args: Run, common: &Common, console: &Console) -> Result<bool, Diagnostic> {
    let Run { repo, forge, api_url, branch, config, dry_run, shard, supplies } = args;
    let is_step = common.output == Format::Github;
    let own = || github_actions::own_repository().filter(|_| is_step);
    let settings = match config {
        Some(path) => OperatorSettings::load(&path)?.or_serving(own()),
        None => OperatorSettings::of_one(RepoEntry {
            url: repo.unwrap_or_default(),
            forge,
            api_url,
            branch,
            ..RepoEntry::default()
        }),
    };
    let settings = settings.with_trusted_root(common.trusted_root.as_deref());
    let routes = settings.routes(&common.mirror, &common.insecure_registry)?;
    let entries = settings.repositories(|name| env::var(name).ok())?;
    let pass = Pass {
        overrides: supplies.read().await?.into(),
        dry_run,
        progress: console.progress(),
        ..Pass::new(routes, cache_dir(common), RepoLimiter::new(settings.concurrency))
    };
    let (mut repositories, of_owners) = discover(&pass.http, &entries).await;
    repositories.retain(|repository| shard.is_none_or(|shard| shard.holds(repository)));
    let mut report = pass.run(&repositories).await;
    report.repositories.extend(of_owners);
    let published = if is_step {
        let results = Results::of_run(&report, own().map(|entry| entry.url).as_deref());
        console.publish_step(&results, &text::run(&report))
    } else {
        console.publish(&report, || text::run(&report))
    };
    Ok(published && !report.has_errors())
}

pub async fn serve(args: args::Serve, common: &Common) -> Result<bool, Diagnostic> {
    let args::Serve { config, dry_run, shard } = args;
    let (mirrors, insecure) = (common.mirror.clone(), common.insecure_registry.clone());
    let trusted_root = common.trusted_root.clone();
    let serve = ServeOptions {
        config,
        mirrors,
        insecure,
        trusted_root,
        cache_dir: cache_dir(common),
        shard,
        dry_run,
    };
    serve.run().await.map(|()| true)
}
