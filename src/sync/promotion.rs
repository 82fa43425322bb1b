//! Reads what `promoteFrom` needs from git: the source's branch, and its history.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::snapshot::{CliOverrides, Snapshot};
use crate::config::RepoConfig;
use crate::domain::catalog::Catalog;
use crate::domain::flux::Objects;
use crate::domain::gates::{DeploymentHistory, Promotion, PromotionSource};
use crate::domain::plan::DeployedImages;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::Refs;
use crate::domain::types::registry::ManifestAnswer;
use crate::forge::Forge;
use crate::git;
use crate::git::GitCache;

/// How long a tag stays promotable after its source has moved on.
const MEMORY: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Where the files that are planned come from.
#[derive(Clone, Copy)]
pub enum FileOrigin<'a> {
    Folder(&'a Path),
    Remote(&'a SourceBranches<'a>),
}

/// All that it takes to read any branch of a repository.
pub struct SourceBranches<'a> {
    pub repository: &'a RepoConfig,
    pub cache: &'a GitCache,
    pub refs: &'a Refs,
    pub forge: Option<&'a dyn Forge>,
    /// The branch that holds the Flux objects: its name, files and objects.
    pub home: (&'a str, &'a Snapshot, &'a Objects),
    pub policy_repos: &'a [&'a Snapshot],
    pub extras: &'a CliOverrides,
}

impl FileOrigin<'_> {
    /// Reads the sources that are on other branches.
    pub(super) async fn supply(self, catalog: &mut Catalog) {
        let Self::Remote(branches) = self else { return };
        for promotion in catalog.promotions.values_mut() {
            if matches!(promotion.supply, PromotionSource::Elsewhere) {
                promotion.supply = branches
                    .stock(promotion)
                    .await
                    .map_or_else(PromotionSource::Failed, PromotionSource::Known);
            }
        }
    }

    pub(super) async fn history(
        self,
        promotion: &Promotion,
        now: Timestamp,
    ) -> ManifestAnswer<DeploymentHistory> {
        let PromotionSource::Known(stock) = &promotion.supply else { return Ok(None) };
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

    pub(super) async fn merged(
        self,
        promotion: &Promotion,
        commit: &str,
    ) -> ManifestAnswer<Timestamp> {
        let Self::Remote(branches @ SourceBranches { forge: Some(forge), .. }) = self else {
            return Ok(None);
        };
        forge.merged_at(commit, branches.tip(promotion)?.0).await
    }
}

impl SourceBranches<'_> {
    fn tip<'a>(&'a self, promotion: &'a Promotion) -> Result<(&'a str, &'a str), Problem> {
        let name = promotion.base.as_deref().unwrap_or(self.home.0);
        let commit = self.refs.branches.get(name).ok_or_else(|| {
            let cause =
                format!("the base branch `{name}` of `{}` does not exist", promotion.source);
            Problem::new(cause, "create it, or correct `promoteFrom`")
        })?;
        Ok((name, commit))
    }

    async fn stock(&self, promotion: &Promotion) -> Result<DeployedImages, Diagnostic> {
        let (name, commit) = self.tip(promotion).map_err(|p| p.general(Code::InvalidGate))?;
        let (RepoConfig { url, key, .. }, (home, snapshot, objects)) = (self.repository, self.home);
        let base = Snapshot::of_commit(self.cache, (name, commit), url, key).await;
        let base = base.map_err(|problem| problem.general(Code::Git))?;
        let own = (name != home && objects.are_followed_on(name))
            .then(|| snapshot.objects_on(&base, self.policy_repos, self.extras))
            .transpose()?;
        let catalog = Catalog::of_source(own.as_ref().unwrap_or(objects), &base.tree, name, home);
        let source = catalog.automations.iter().position(|one| {
            one.path == promotion.path && promotion.source.split('@').next() == Some(&one.title)
        });
        let source = source.ok_or_else(|| {
            let cause = format!("the branch `{name}` has no automation `{}`", promotion.source);
            Problem::new(cause, "add it there, or correct `promoteFrom`").general(Code::InvalidGate)
        })?;
        Ok(DeployedImages::of(&catalog, &base.tree, source, None))
    }
}
