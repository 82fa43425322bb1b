//! The repositories that `policiesFrom` names. Each is fetched once in a pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::bases::home_branch;
use super::pass::Pass;
use super::snapshot::Snapshot;
use crate::config::RepoConfig;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::git::GitCache;

type Key<'a> = (&'a str, Option<&'a str>);

pub struct PolicyRepos<'a>(BTreeMap<Key<'a>, Result<Arc<Snapshot>, Problem>>);

fn key(policy_repo: &RepoConfig) -> Key<'_> {
    (&policy_repo.key, policy_repo.branch.as_deref())
}

impl<'a> PolicyRepos<'a> {
    pub async fn fetch(pass: &Pass, repositories: &[&'a RepoConfig]) -> Self {
        let all = repositories.iter().flat_map(|repository| &repository.policy_repos);
        let distinct: BTreeMap<_, _> =
            all.map(|policy_repo| (key(policy_repo), policy_repo)).collect();
        let fetches = stream::iter(distinct).map(|(key, policy_repo)| async move {
            let (shared, policy_repo) = (pass.clone(), policy_repo.clone());
            let work = async move || fetch(&shared, &policy_repo).await.map(Arc::new);
            (key, pass.limiter.on_thread(work).await.flatten())
        });
        Self(fetches.buffer_unordered(pass.limiter.count()).collect().await)
    }

    /// Without one of them, a repository's policies would seem to be gone. So that is an error.
    pub fn of(&self, repository: &'a RepoConfig) -> Result<Vec<Arc<Snapshot>>, Diagnostic> {
        let mut snapshots = Vec::new();
        for policy_repo in &repository.policy_repos {
            let Some(fetched) = self.0.get(&key(policy_repo)) else { continue };
            snapshots.push(fetched.clone().map_err(|problem| {
                let subject =
                    format!("cannot read `{}`, which `policiesFrom` names", policy_repo.url);
                problem.about(subject).general(Code::Git)
            })?);
        }
        Ok(snapshots)
    }
}

/// Where the policy repositories' branches are, unless that cannot be read.
pub struct PolicyTips<'a>(BTreeMap<Key<'a>, Option<String>>);

impl<'a> PolicyTips<'a> {
    pub async fn read(pass: &Pass, repositories: impl Iterator<Item = &'a RepoConfig>) -> Self {
        let all = repositories.flat_map(|repository| &repository.policy_repos);
        let tip = async |policy_repo: &RepoConfig| {
            let (_, refs) = pass.locate(policy_repo).await.ok()?;
            let (name, commit) = home_branch(policy_repo.branch.as_deref(), &refs).ok()?;
            Some(format!("{} {name} {commit}", policy_repo.url))
        };
        let tips = stream::iter(BTreeMap::from_iter(all.map(|own| (key(own), own))))
            .map(|(key, policy_repo)| async move { (key, tip(policy_repo).await) });
        Self(tips.buffer_unordered(pass.limiter.count()).collect().await)
    }

    pub fn of(&self, repository: &'a RepoConfig) -> Option<Vec<&String>> {
        repository.policy_repos.iter().map(|own| self.0.get(&key(own))?.as_ref()).collect()
    }
}

async fn fetch(pass: &Pass, policy_repo: &RepoConfig) -> Result<Snapshot, Problem> {
    policy_repo.credentials().map_err(|error| error.problem)?;
    let (remote, refs) = policy_repo.remote(&pass.http).locate().await?;
    let tip = home_branch(policy_repo.branch.as_deref(), &refs)?;
    // It may be served at the same time, and that pass locks its own copy.
    let purpose = ["policies".to_owned(), tip.0.to_owned()];
    let mut cache = GitCache::open(pass.cache_dir.as_deref(), &purpose, &remote, &refs).await?;
    loop {
        let outcome = Snapshot::of_commit(&cache, tip, &policy_repo.url, &policy_repo.key).await;
        if !cache.recover(outcome.as_ref().err().as_slice()).await? {
            return outcome;
        }
    }
}
