//! One pass over some repositories, which share their connections and what the registries answer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, stream};
use indicatif::ProgressBar;
use tokio::sync::OnceCell;
use tracing::Instrument;

use super::concurrency::RepoLimiter;
use super::policy_repos::PolicyRepos;
use super::repository;
use super::repository::RemoteRefs;
use super::snapshot::CliOverrides;
use crate::config::RepoConfig;
use crate::domain::report::{Report, RepositoryReport, RunReport};
use crate::domain::types::collections::grouped;
use crate::sys::http::Http;
use crate::versions::oci::{Registries, Routes};

/// For each host.
const REF_LISTINGS_AT_ONCE: usize = 8;
/// When no remote has answered for this long, the others go ahead without the rest.
const STRAGGLING: Duration = Duration::from_secs(3);

pub struct Pass {
    pub http: Http,
    pub registries: Registries,
    /// `None` keeps nothing between passes.
    pub cache_dir: Option<PathBuf>,
    pub extras: CliOverrides,
    pub dry_run: bool,
    pub progress: ProgressBar,
    pub turns: RepoLimiter,
}

impl Pass {
    /// One that writes, shows no progress and has no extras.
    pub fn new(routes: Routes, cache_dir: Option<PathBuf>, turns: RepoLimiter) -> Self {
        let http = Http::new(routes.retries);
        let registries = Registries::new(http.clone(), routes).with_cache(cache_dir.clone());
        let (extras, progress) = (CliOverrides::default(), ProgressBar::hidden());
        Self { http, registries, cache_dir, extras, dry_run: false, progress, turns }
    }

    /// Reports on each repository, in order. One's failure never stops another.
    pub async fn run(&self, repositories: &[RepoConfig]) -> RunReport {
        let mut reports = BTreeMap::new();
        self.visit_all(repositories, |position, report| {
            reports.insert(
                position,
                RepositoryReport { url: repositories[position].url.clone(), report },
            );
        })
        .await;
        RunReport::new(self.dry_run, reports.into_values().collect())
    }

    /// Hands each report to `done` as soon as it is ready, with its repository's position.
    pub async fn visit_all(
        &self,
        repositories: &[RepoConfig],
        mut done: impl FnMut(usize, Report),
    ) {
        self.progress.inc_length(repositories.len() as u64);
        // Repositories share their tags, and a lease must be older than the tags it pushes. So
        // the branches of all that share a listing are read before any of them asks a registry.
        let (mut located, mut prompt) = (pin!(self.locate_all(repositories)), Vec::new());
        while let Ok(Some(one)) = tokio::time::timeout(STRAGGLING, located.next()).await {
            prompt.push(one);
        }
        let (policy_repos, without_cached_answers) =
            (OnceCell::new(), self.registries.without_cached_answers());
        let prompt = self.visit_wave(repositories, prompt, &self.registries, &policy_repos);
        let late = located.collect().map(|late| {
            self.visit_wave(repositories, late, &without_cached_answers, &policy_repos)
        });
        let mut reports = pin!(stream::select(prompt, late.flatten_stream()));
        while let Some((position, report)) = reports.next().await {
            self.progress.inc(1);
            done(position, report);
        }
    }

    /// The branches of each repository, with its position, as they come in.
    fn locate_all<'a>(
        &'a self,
        repositories: &'a [RepoConfig],
    ) -> impl Stream<Item = (usize, RemoteRefs)> {
        let host = |(_, one): &(usize, &'a RepoConfig)| one.host();
        let locate =
            move |(position, one)| async move { (position, repository::locate(self, one).await) };
        let hosts = grouped(repositories.iter().enumerate(), host).into_values();
        stream::select_all(
            hosts.map(|all| stream::iter(all).map(locate).buffer_unordered(REF_LISTINGS_AT_ONCE)),
        )
    }

    /// Visits those of `repositories` that are in `wave`. They share the answers of `registries`.
    fn visit_wave<'a, 'r>(
        &'a self,
        repositories: &'r [RepoConfig],
        mut wave: Vec<(usize, RemoteRefs)>,
        registries: &'a Registries,
        policy_repos: &'a OnceCell<PolicyRepos<'r>>,
    ) -> impl Stream<Item = (usize, Report)> {
        // Those that may have to wait for another repository go last.
        wave.sort_by_key(|(position, _)| {
            (!repositories[*position].policy_repos.is_empty(), *position)
        });
        let visit = move |(position, refs): (usize, RemoteRefs)| async move {
            let repository = &repositories[position];
            let is_empty = refs.as_ref().is_ok_and(|(_, refs)| refs.branches.is_empty());
            if is_empty && repository.found_by.is_some() {
                return (position, Report::empty());
            }
            let lent = match repository.policy_repos[..] {
                [] => Ok(Vec::new()),
                _ => policy_repos
                    .get_or_init(|| PolicyRepos::fetch(self, repositories))
                    .await
                    .of(repository),
            };
            let span = tracing::info_span!("repository", url = repository.url);
            let own =
                registries.limited(repository.allowed.as_deref(), repository.found_by.is_some());
            let registries = own.as_deref().unwrap_or(registries);
            let visit = repository::visit(self, registries, repository, refs, lent);
            (position, self.turns.take(visit.instrument(span)).await)
        };
        stream::iter(wave).map(visit).buffer_unordered(self.turns.count())
    }
}
