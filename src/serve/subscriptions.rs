//! Whether a webhook's event concerns a repository. No I/O.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::config::RepoConfig;
use crate::domain::pull_request::{AutoMerge, OpenChecks};
use crate::domain::report::{Report, TargetReport};
use crate::domain::types::image::Image;
use crate::forge::EVERY_REPOSITORY;
use crate::forge::webhook::WebhookEvent;
use crate::versions::oci::Routes;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Match {
    None,
    /// The path is the same, but the host is not.
    Path,
    Exact,
}

/// What passes have shown a repository to depend on.
#[derive(Default)]
pub struct Subscriptions {
    /// Its images, under their own names and their mirrors'. To save memory, each is the hash of its
    /// host and that of its path: a false match only costs a pass.
    images: BTreeSet<[u64; 2]>,
    bases: BTreeSet<String>,
    /// The last pass had no error. After one that had, a push to any branch may be the remedy.
    has_no_errors: bool,
    /// A pull request is to be merged when its checks and reviews allow, or has a failed check.
    awaits_merge: bool,
}

impl Subscriptions {
    pub fn learn(&mut self, report: &Report, targets: &[TargetReport], routes: &Routes) {
        // A pass that failed may have missed some.
        self.has_no_errors = !report.has_errors();
        if self.has_no_errors {
            (self.images, self.bases) = Default::default();
        }
        let mut merges =
            report.branch_statuses().filter_map(|branch_status| branch_status.auto_merge.as_ref());
        self.awaits_merge =
            merges.any(AutoMerge::is_due) || (self.awaits_merge && !self.has_no_errors);
        self.awaits_merge |=
            report.branch_statuses().any(|status| status.checks == Some(OpenChecks::Failed));
        let as_written: BTreeSet<_> =
            targets.iter().filter_map(|target| target.image.as_ref()).collect();
        for image in as_written.into_iter().filter_map(|name| Image::parse(name).ok()) {
            let names = routes.mirrored(&image).into_iter().chain([image]);
            self.images.extend(names.map(|image| [hash(&image.host), hash(&image.path)]));
        }
        self.bases.extend(report.branch_statuses().map(|branch_status| branch_status.base.clone()));
    }

    pub fn match_event(&self, repository: &RepoConfig, event: &WebhookEvent) -> Match {
        let of_project = |repository: &RepoConfig| match_of_project(repository, event);
        let best = match event {
            WebhookEvent::Image { path, host, .. } => {
                let (host, path) = (hash(host), hash(path));
                let with_same_path = self.images.iter().filter(|[_, own]| *own == path);
                with_same_path.map(|[own, _]| match_of_host(*own == host)).max()
            }
            WebhookEvent::PullRequest { .. } => Some(of_project(repository)),
            WebhookEvent::CheckOrReview { .. } => self.awaits_merge.then(|| of_project(repository)),
            WebhookEvent::Owner { .. } => {
                repository.discover.as_ref().map(|_| of_project(repository))
            }
            WebhookEvent::Push { .. } if repository.discover.is_some() => None,
            WebhookEvent::Push { branch, is_default, .. } => {
                let is_home = |repository: &&RepoConfig| {
                    repository.branch.as_ref().map_or(*is_default, |home| home == branch)
                };
                let is_base = !self.has_no_errors || self.bases.contains(branch);
                let itself = Some(repository).filter(|repository| is_base || is_home(repository));
                repository.policy_repos.iter().filter(is_home).chain(itself).map(of_project).max()
            }
        };
        best.unwrap_or(Match::None)
    }

    /// Whether the event's host is a name by which this repository knows a server.
    pub fn has_host(&self, repository: &RepoConfig, event: &WebhookEvent) -> bool {
        match event {
            WebhookEvent::Image { host, .. } => {
                self.images.iter().any(|[own, _]| *own == hash(host))
            }
            _ => repository.host() == event.place().0,
        }
    }
}

fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
}

fn match_of_host(is_same: bool) -> Match {
    if is_same { Match::Exact } else { Match::Path }
}

/// A key is `HOST/PATH`, and has more before the project's path if its forge lives below one.
fn match_of_project(repository: &RepoConfig, event: &WebhookEvent) -> Match {
    let (host, path) = event.place();
    let path = match (event, path.rsplit_once('/')) {
        (WebhookEvent::Owner { .. }, Some((owner, _))) => &format!("{owner}/{EVERY_REPOSITORY}"),
        _ => path,
    };
    if !repository.key.ends_with(&format!("/{path}")) {
        return Match::None;
    }
    match_of_host(repository.host() == host)
}
