//! Runs a pass over some repositories: reads their refs, then syncs each on a thread of its own.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, stream};
use jiff::Timestamp;
use tokio::sync::OnceCell;
use tracing::Instrument;

use super::idle::IdleRecord;
use super::inputs::PassInputs;
use super::outcome::{forge_failure, git_failure};
use super::pass::Pass;
use super::policy_repos::PolicyRepos;
use super::remote::RemoteEnvironment;
use super::repository::sync_repository;
use super::serving_order::ServingOrder;
use super::snapshot::Snapshot;
use super::sweep::{SweepOutcome, record_key};
use crate::config::RepoConfig;
use crate::domain::report::{Report, RepositoryReport, RunReport};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::git::Refs;
use crate::forge::check_rate_limit;
use crate::git::{GitCache, Remote};
use crate::versions::oci::Registries;

/// How many repositories' refs are read from one host at once.
pub(super) const REF_LISTINGS_AT_ONCE: usize = 8;
/// When no remote has answered for this long, the others go ahead without the rest.
const STRAGGLING: Duration = Duration::from_secs(3);

type RemoteRefs = Result<(Remote, Refs), Diagnostic>;

/// Those that a repository may ask.
pub fn registries_for(all: &Arc<Registries>, repository: &RepoConfig) -> Arc<Registries> {
    let limited = all.limited(
        repository.allowed.as_deref(),
        repository.name(),
        repository.found_by.is_some(),
    );
    limited.unwrap_or_else(|| Arc::clone(all))
}

impl Pass {
    /// Reports on each repository, in order. One's failure never stops another.
    pub async fn run(&self, repositories: &[RepoConfig]) -> RunReport {
        let mut reports = BTreeMap::new();
        self.sync_all(
            &Vec::from_iter(repositories),
            |_| false,
            |position, report| {
                reports.insert(
                    position,
                    RepositoryReport { url: repositories[position].url.clone(), report },
                );
            },
        )
        .await;
        RunReport::new(self.dry_run, reports.into_values().collect())
    }

    /// Hands each report to `done` as soon as it is ready, with its repository's position.
    /// `has_news` names those that are known to need a whole pass.
    pub async fn sync_all(
        &self,
        repositories: &[&RepoConfig],
        has_news: impl Fn(usize) -> bool,
        mut done: impl FnMut(usize, Report),
    ) {
        self.progress.inc_length(repositories.len() as u64);
        let candidates =
            repositories.iter().copied().enumerate().filter(|(position, _)| !has_news(*position));
        let keep = async |position: usize, mut report| {
            self.watch(repositories[position], &mut report).await;
            self.progress.inc(1);
            done(position, report);
        };
        let swept = &self.sweep(candidates.collect(), keep).await;
        let due = repositories
            .iter()
            .copied()
            .enumerate()
            .filter(|(position, _)| !swept.unchanged.contains(position));
        let order =
            ServingOrder::new(self, repositories, due.clone().map(|(position, _)| position));
        // Repositories share their tags, and a lease must be older than the tags it pushes. So
        // the branches of all that share a listing are read before any of them asks a registry.
        let (mut located, mut prompt) =
            (pin!(self.locate_all(order.sort(due.collect()))), Vec::new());
        while let Ok(Some(refs)) = tokio::time::timeout(STRAGGLING, located.next()).await {
            prompt.push(refs);
        }
        let (policy_repos, fresh) =
            (OnceCell::new(), Arc::new(self.registries.without_cached_answers()));
        let prompt = self.sync_wave(
            repositories,
            order.sort(prompt),
            &self.registries,
            (&policy_repos, swept),
        );
        let late = (located.collect()).map(|late| {
            self.sync_wave(repositories, order.sort(late), &fresh, (&policy_repos, swept))
        });
        let mut reports = pin!(stream::select(prompt, late.flatten_stream()));
        while let Some((position, report)) = reports.next().await {
            self.progress.inc(1);
            order.record(position, &report);
            done(position, report);
        }
    }

    /// The branches of each repository, with its position, as they come in.
    fn locate_all<'a>(
        &'a self,
        repositories: Vec<(usize, &'a RepoConfig)>,
    ) -> impl Stream<Item = (usize, RemoteRefs)> {
        let host = |(_, repository): &(usize, &'a RepoConfig)| repository.host();
        let locate =
            move |(position, repository)| async move { (position, self.locate(repository).await) };
        let hosts = grouped(repositories, host).into_values();
        stream::select_all(
            hosts.map(|all| stream::iter(all).map(locate).buffer_unordered(REF_LISTINGS_AT_ONCE)),
        )
    }

    pub(super) async fn locate(&self, repository: &RepoConfig) -> RemoteRefs {
        self.check_access(repository)?;
        repository.remote(&self.http).locate().await.map_err(git_failure)
    }

    /// An error if the repository's secrets are unusable, or its forge would refuse it for long.
    pub(super) fn check_access(&self, repository: &RepoConfig) -> Result<(), Diagnostic> {
        let Some((address, credential)) = repository.credentials()? else { return Ok(()) };
        check_rate_limit(&self.http, address, credential).map_err(forge_failure)
    }

    /// Syncs those of `repositories` that are in `wave`. They share the answers of `registries`.
    fn sync_wave<'a, 'r>(
        &'a self,
        repositories: &'r [&'r RepoConfig],
        wave: Vec<(usize, RemoteRefs)>,
        registries: &'a Arc<Registries>,
        (policy_repos, swept): (&'a OnceCell<PolicyRepos<'r>>, &'a SweepOutcome),
    ) -> impl Stream<Item = (usize, Report)> {
        let sync = move |(position, refs): (usize, RemoteRefs)| async move {
            let repository = repositories[position];
            self.idle_records().remove(&record_key(repository));
            let is_empty = refs.as_ref().is_ok_and(|(_, refs)| refs.branches.is_empty());
            if is_empty && repository.found_by.is_some() {
                return (position, Report::empty());
            }
            let snapshots = match repository.policy_repos[..] {
                [] => Ok(Vec::new()),
                _ => policy_repos
                    .get_or_init(|| PolicyRepos::fetch(self, repositories))
                    .await
                    .of(repository),
            };
            let registries = registries_for(registries, repository);
            let span = tracing::info_span!("repository", url = repository.url);
            let (pass, repository) = (self.clone(), repository.clone());
            let stamp = swept.stamps.get(&position).cloned();
            let work = async move || {
                pass.sync_remote(&repository, (refs, stamp), snapshots?, registries)
                    .instrument(span)
                    .await
            };
            let report = self.limiter.on_thread(work).await.map_err(git_failure).flatten();
            let mut report = report.unwrap_or_else(|error| {
                let mut report = Report::empty();
                report.add_diagnostics([error]);
                report
            });
            self.watch(repositories[position], &mut report).await;
            (position, report)
        };
        stream::iter(wave).map(sync).buffer_unordered(self.limiter.count())
    }

    async fn sync_remote(
        &self,
        repository: &RepoConfig,
        (refs, stamp): (RemoteRefs, Option<(String, Timestamp)>),
        policy_repos: Vec<Arc<Snapshot>>,
        registries: Arc<Registries>,
    ) -> Result<Report, Diagnostic> {
        let (remote, refs) = refs?;
        let cache =
            GitCache::open(self.cache_dir.as_deref(), repository.branch.as_slice(), &remote, &refs)
                .await;
        let (cache, policy_repos) =
            (cache.map_err(git_failure)?, policy_repos.iter().map(Arc::as_ref).collect());
        let mut env = RemoteEnvironment::new(self, repository, policy_repos, registries, cache);
        env.inputs = stamp.as_ref().map(|_| {
            PassInputs { reads_checks: self.reads_all_checks(repository), ..PassInputs::default() }
                .into()
        });
        let report = sync_repository(&mut env, refs.clone()).await;
        if let Some((stamp, inputs)) = stamp.zip(env.inputs)
            && let Some(record) = IdleRecord::new(
                stamp,
                (&refs, repository.branch.as_deref()),
                inputs.into_inner(),
                &report,
            )
        {
            self.idle_records().put(&record_key(repository), &record);
        }
        Ok(report)
    }
}
