//! Runs the jobs that fell due together. They share one pass, so each image is listed once.

use std::sync::Arc;

use futures::future::{join, join_all};
use jiff::Timestamp;
use tracing::Instrument;

use super::ServeOptions;
use super::packed::PackedTargets;
use super::state::{Due, Last, SharedState};
use crate::domain::report::{Report, ReportedState};
use crate::sync;
use crate::sync::{Pass, RepoLimiter, discovery};
use crate::sys::log::log;
use crate::sys::prune;

pub async fn run(serve: &ServeOptions, shared: &SharedState, limiter: RepoLimiter, due: Vec<Due>) {
    let (started, routes) = (Timestamp::now(), shared.lock().setup.routes.clone());
    let has_webhooks = shared.lock().setup.service.webhook_secret.is_some();
    let pass = Pass {
        dry_run: serve.dry_run,
        has_webhooks,
        has_status_page: true,
        ..Pass::new(routes, serve.cache_dir.clone(), limiter)
    };
    let (owners, jobs): (Vec<_>, Vec<_>) =
        due.into_iter().partition(|due| due.repository.discover.is_some());
    let list = async |owner: &Due| {
        let listing = discovery::list(&pass.http, &owner.repository).instrument(span(owner));
        let listing = pass.limiter.take(listing).await;
        let report = sync::report(&owner.repository, &listing);
        if let Ok(listed) = listing {
            shared.lock().take_listing(&owner.name, listed, Timestamp::now());
        }
        finish(shared, owner, started, report);
    };
    let repositories: Vec<_> = jobs.iter().map(|due| &*due.repository).collect();
    let visits = pass.sync_all(
        &repositories,
        |at| jobs[at].has_news,
        |at, report| finish(shared, &jobs[at], started, report),
    );
    join(join_all(owners.iter().map(list)), visits).await;
    let cache_dir = serve.cache_dir.clone();
    tokio::task::spawn_blocking(move || prune::daily(cache_dir.as_deref()));
}

fn span(due: &Due) -> tracing::Span {
    tracing::info_span!("repository", url = due.repository.url)
}

fn finish(shared: &SharedState, due: &Due, started: Timestamp, mut report: Report) {
    // These are large, and nothing that is served shows them.
    for automation in &mut report.automations {
        automation.edits = Vec::new();
        automation.branch_status.iter_mut().for_each(|branch_status| branch_status.body = None);
    }
    // A copy has no spare room, and frees what the repository's own thread had allocated.
    report.automations = report.automations.clone();
    let unpacked = std::mem::take(&mut report.targets);
    let targets = PackedTargets::of(&unpacked);
    let last = Arc::new(Last { started, finished: Timestamp::now(), report, targets });
    let before = shared.lock().finish(due, last.clone(), &unpacked);
    shared.changed.notify_one();

    let (_within, report) = (span(due).entered(), &last.report);
    let said = before.as_ref().map_or(&[][..], |before| &before.report.diagnostics);
    for diagnostic in &report.diagnostics {
        if diagnostic.is_error() || said.binary_search(diagnostic).is_err() {
            log(diagnostic);
        }
    }
    let count = |state| last.targets.count(state);
    tracing::info!(
        ok = !report.has_errors(),
        seconds = last.seconds(),
        behind = count(ReportedState::Bump),
        held = count(ReportedState::Held),
        unknown = count(ReportedState::Unknown),
        "finished a pass"
    );
}
