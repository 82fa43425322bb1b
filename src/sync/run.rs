//! Runs a pass over some repositories: reads their refs, then syncs each on a thread of its own.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, stream};
use tokio::sync::OnceCell;
use tracing::Instrument;

use super::outcome::{forge_failure, git_failure};
use super::pass::Pass;
use super::policy_repos::PolicyRepos;
use super::remote::RemoteEnvironment;
use super::repository::sync_repository;
use super::serving_order::ServingOrder;
use super::snapshot::Snapshot;
use crate::config::RepoConfig;
use crate::domain::report::{Report, RepositoryReport, RunReport};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::git::Refs;
use crate::forge::check_rate_limit;
use crate::git::{GitCache, Remote};
use crate::versions::oci::Registries;

/// How many repositories' refs are read from one host at once.
const REF_LISTINGS_AT_ONCE: usize = 8;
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
        self.sync_all(repositories, |position, report| {
            reports.insert(
                position,
                RepositoryReport { url: repositories[position].url.clone(), report },
            );
        })
        .await;
        RunReport::new(self.dry_run, reports.into_values().collect())
    }

    /// Hands each report to `done` as soon as it is ready, with its repository's position.
    pub async fn sync_all(&self, repositories: &[RepoConfig], mut done: impl FnMut(usize, Report)) {
        self.progress.inc_length(repositories.len() as u64);
        let order = ServingOrder::new(self, repositories);
        // Repositories share their tags, and a lease must be older than the tags it pushes. So
        // the branches of all that share a listing are read before any of them asks a registry.
        let (mut located, mut prompt) = (pin!(self.locate_all(repositories, &order)), Vec::new());
        while let Ok(Some(refs)) = tokio::time::timeout(STRAGGLING, located.next()).await {
            prompt.push(refs);
        }
        let (policy_repos, fresh) =
            (OnceCell::new(), Arc::new(self.registries.without_cached_answers()));
        let prompt =
            self.sync_wave(repositories, order.sort(prompt), &self.registries, &policy_repos);
        let late = (located.collect())
            .map(|late| self.sync_wave(repositories, order.sort(late), &fresh, &policy_repos));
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
        repositories: &'a [RepoConfig],
        order: &ServingOrder<'_>,
    ) -> impl Stream<Item = (usize, RemoteRefs)> {
        let host = |(_, repository): &(usize, &'a RepoConfig)| repository.host();
        let locate =
            move |(position, repository)| async move { (position, self.locate(repository).await) };
        let hosts =
            grouped(order.sort(repositories.iter().enumerate().collect()), host).into_values();
        stream::select_all(
            hosts.map(|all| stream::iter(all).map(locate).buffer_unordered(REF_LISTINGS_AT_ONCE)),
        )
    }

    async fn locate(&self, repository: &RepoConfig) -> RemoteRefs {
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
        repositories: &'r [RepoConfig],
        wave: Vec<(usize, RemoteRefs)>,
        registries: &'a Arc<Registries>,
        policy_repos: &'a OnceCell<PolicyRepos<'r>>,
    ) -> impl Stream<Item = (usize, Report)> {
        let sync = move |(position, refs): (usize, RemoteRefs)| async move {
            let repository = &repositories[position];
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
            let work = async move || {
                pass.sync_remote(&repository, refs, snapshots?, registries).instrument(span).await
            };
            let report = self.limiter.on_thread(work).await.map_err(git_failure).flatten();
            let mut report = report.unwrap_or_else(|error| {
                let mut report = Report::empty();
                report.add_diagnostics([error]);
                report
            });
            self.watch(&repositories[position], &mut report).await;
            (position, report)
        };
        stream::iter(wave).map(sync).buffer_unordered(self.limiter.count())
    }

    async fn sync_remote(
        &self,
        repository: &RepoConfig,
        refs: RemoteRefs,
        policy_repos: Vec<Arc<Snapshot>>,
        registries: Arc<Registries>,
    ) -> Result<Report, Diagnostic> {
        let (remote, refs) = refs?;
        let cache = GitCache::open(self.cache_dir.as_deref(), &remote, &refs).await;
        let (cache, policy_repos) =
            (cache.map_err(git_failure)?, policy_repos.iter().map(Arc::as_ref).collect());
        let mut env = RemoteEnvironment::new(self, repository, policy_repos, registries, cache);
        Ok(sync_repository(&mut env, refs).await)
    }
}
