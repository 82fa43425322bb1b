//! Reads what `promoteFrom` needs from git: the source's branch, and its history.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::snapshot::{Extras, Snapshot};
use crate::config::Repository;
use crate::domain::catalog::Catalog;
use crate::domain::flux::Objects;
use crate::domain::gates::{History, Promotion, Supply};
use crate::domain::plan::Stock;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::Refs;
use crate::domain::types::registry::Found;
use crate::forge::Forge;
use crate::git;
use crate::git::Cache;

/// How long a tag stays promotable after its source has moved on.
const MEMORY: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Where the files that are planned come from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Folder(&'a Path),
    Remote(&'a Branches<'a>),
}

/// All that it takes to read any branch of a repository.
pub struct Branches<'a> {
    pub repository: &'a Repository,
    pub cache: &'a Cache,
    pub refs: &'a Refs,
    pub forge: Option<&'a dyn Forge>,
    /// The branch that holds the Flux objects: its name, files and objects.
    pub home: (&'a str, &'a Snapshot, &'a Objects),
    pub lenders: &'a [&'a Snapshot],
    pub extras: &'a Extras,
}

impl Origin<'_> {
    /// Reads the sources that are on other branches.
    pub(super) async fn supply(self, catalog: &mut Catalog) {
        let Self::Remote(branches) = self else { return };
        for promotion in catalog.promotions.values_mut() {
            if matches!(promotion.supply, Supply::Elsewhere) {
                promotion.supply =
                    branches.stock(promotion).await.map_or_else(Supply::Failed, Supply::Known);
            }
        }
    }

    pub(super) async fn history(self, promotion: &Promotion, now: Timestamp) -> Found<History> {
        let Supply::Known(stock) = &promotion.supply else { return Ok(None) };
        let soak = promotion.soak.as_ref().map_or(SignedDuration::ZERO, |soak| soak.length);
        let horizon = now.saturating_sub(soak + MEMORY).unwrap_or(Timestamp::MIN);
        let versions = match self {
            Self::Folder(dir) => git::versions_in(dir, &stock.files(), horizon).await?,
            Self::Remote(branches) => {
                let (_, commit) = branches.tip(promotion)?;
                Some(branches.cache.versions(commit, &stock.files(), horizon).await?)
            }
        };
        Ok(versions.map(|versions| stock.history(&versions)))
    }

    pub(super) async fn merged(self, promotion: &Promotion, commit: &str) -> Found<Timestamp> {
        let Self::Remote(branches @ Branches { forge: Some(forge), .. }) = self else {
            return Ok(None);
        };
        forge.merged_at(commit, branches.tip(promotion)?.0).await
    }
}

impl Branches<'_> {
    fn tip<'a>(&'a self, promotion: &'a Promotion) -> Result<(&'a str, &'a str), Problem> {
        let name = promotion.base.as_deref().unwrap_or(self.home.0);
        let commit = self.refs.branches.get(name).ok_or_else(|| {
            let cause =
                format!("the base branch `{name}` of `{}` does not exist", promotion.source);
            Problem::new(cause, "create it, or correct `promoteFrom`")
        })?;
        Ok((name, commit))
    }

    async fn stock(&self, promotion: &Promotion) -> Result<Stock, Diagnostic> {
        let (name, commit) = self.tip(promotion).map_err(|p| p.general(Code::InvalidGate))?;
        let (Repository { url, key, .. }, (home, snapshot, objects)) = (self.repository, self.home);
        let base = Snapshot::of_commit(self.cache, (name, commit), url, key).await;
        let base = base.map_err(|problem| problem.general(Code::Git))?;
        let own = (name != home && objects.are_followed_on(name))
            .then(|| snapshot.objects_on(&base, self.lenders, self.extras))
            .transpose()?;
        let catalog = Catalog::of_source(own.as_ref().unwrap_or(objects), &base.tree, name, home);
        let source = catalog.automations.iter().position(|one| {
            one.path == promotion.path && promotion.source.split('@').next() == Some(&one.title)
        });
        let source = source.ok_or_else(|| {
            let cause = format!("the branch `{name}` has no automation `{}`", promotion.source);
            Problem::new(cause, "add it there, or correct `promoteFrom`").general(Code::InvalidGate)
        })?;
        Ok(Stock::of(&catalog, &base.tree, source, None))
    }
}
