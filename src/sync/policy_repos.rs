//! The repositories that `policiesFrom` names. Each is fetched once in a pass.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::repository::home_branch;
use super::run::Pass;
use super::snapshot::Snapshot;
use crate::config::Repository;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::git::Cache;

type Key<'a> = (&'a str, Option<&'a str>);

pub struct Lenders<'a>(BTreeMap<Key<'a>, Result<Snapshot, Problem>>);

fn key(lender: &Repository) -> Key<'_> {
    (&lender.key, lender.branch.as_deref())
}

impl<'a> Lenders<'a> {
    pub async fn fetch(pass: &Pass, repositories: &'a [Repository]) -> Self {
        let all = repositories.iter().flat_map(|repository| &repository.lenders);
        let distinct: BTreeMap<_, _> = all.map(|lender| (key(lender), lender)).collect();
        let fetches = stream::iter(distinct)
            .map(|(key, lender)| async move { (key, pass.turns.take(fetch(pass, lender)).await) });
        Self(fetches.buffer_unordered(pass.turns.count()).collect().await)
    }

    /// Without one of them, a repository's policies would seem to be gone. So that is an error.
    pub fn of(&self, repository: &'a Repository) -> Result<Vec<&Snapshot>, Diagnostic> {
        let mut snapshots = Vec::new();
        for lender in &repository.lenders {
            let Some(fetched) = self.0.get(&key(lender)) else { continue };
            snapshots.push(fetched.as_ref().map_err(|problem| {
                let subject = format!("cannot read `{}`, which `policiesFrom` names", lender.url);
                problem.clone().about(subject).general(Code::Git)
            })?);
        }
        Ok(snapshots)
    }
}

async fn fetch(pass: &Pass, lender: &Repository) -> Result<Snapshot, Problem> {
    lender.credentials().map_err(|error| error.problem)?;
    let (remote, refs) = lender.remote(&pass.http).locate().await?;
    let tip = home_branch(lender, &refs).map_err(|error| error.problem)?;
    let mut cache = Cache::open(pass.cache_dir.as_deref(), &remote, &refs).await?;
    loop {
        let outcome = Snapshot::of_commit(&cache, tip, &lender.url, &lender.key).await;
        if !cache.recover(outcome.as_ref().err().as_slice()).await? {
            return outcome;
        }
    }
}
