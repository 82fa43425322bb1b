//! Reads what `promoteFrom` needs from git: the history of the source's branch.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::bases::missing_source;
use crate::domain::gates::{DeploymentHistory, Promotion};
use crate::domain::plan::DeployedValues;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::Refs;
use crate::domain::types::registry::ManifestAnswer;
use crate::forge::Forge;
use crate::git;
use crate::git::GitCache;
use crate::versions::oci::ForgeToken;

/// How long a tag stays promotable after its source has moved on.
const MEMORY: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Where the files that are planned come from.
#[derive(Clone, Copy)]
pub enum FileOrigin<'a> {
    Folder(&'a Path),
    Remote(&'a SourceBranches<'a>),
}

/// All that it takes to read the history of any branch of a repository.
pub struct SourceBranches<'a> {
    pub cache: &'a GitCache,
    pub refs: &'a Refs,
    pub forge: Option<&'a dyn Forge>,
    /// For the push times of a registry that is the forge's own.
    pub forge_token: Option<ForgeToken>,
    /// The name of the branch that holds the Flux objects.
    pub home: &'a str,
}

impl<'a> FileOrigin<'a> {
    pub(super) fn forge_token(self) -> Option<&'a ForgeToken> {
        match self {
            Self::Folder(_) => None,
            Self::Remote(branches) => branches.forge_token.as_ref(),
        }
    }

    pub(super) async fn history(
        self,
        promotion: &Promotion,
        deployed: Option<&DeployedValues>,
        soak: SignedDuration,
        now: Timestamp,
    ) -> ManifestAnswer<DeploymentHistory> {
        let Some(deployed) = deployed else { return Ok(None) };
        let horizon = now.saturating_sub(soak + MEMORY).unwrap_or(Timestamp::MIN);
        let versions = match self {
            Self::Folder(dir) => git::versions_in(dir, &deployed.files(), horizon).await?,
            Self::Remote(branches) => {
                let (_, commit) = branches.tip(promotion)?;
                Some(branches.cache.versions(commit, &deployed.files(), horizon).await?)
            }
        };
        Ok(versions.map(|versions| deployed.history(&versions)))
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
        let name = promotion.base.as_deref().unwrap_or(self.home);
        Ok((name, self.refs.branches.get(name).ok_or_else(|| missing_source(name, promotion))?))
    }
}
