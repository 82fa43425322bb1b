//! Where release notes may be read: the forges of the operator's settings, and nowhere else.

use std::sync::Arc;

use url::Url;

use super::RepoConfig;
use super::address::below_mount;
use crate::domain::settings::PathPattern;
use crate::domain::types::text::authority;
use crate::forge::{ForgeAddress, ForgeProvider};

#[derive(Clone, Default)]
pub struct ReleaseNoteAccess {
    /// The forges of all repositories.
    pub forges: Arc<[SourceForge]>,
    /// The repositories of its own forge that may be quoted although they are not public.
    pub private: Vec<PathPattern>,
}

#[derive(Clone, PartialEq)]
pub struct SourceForge {
    pub provider: &'static dyn ForgeProvider,
    pub api: Url,
    /// The host in a repository's URL, which need not be the API's.
    host: String,
}

impl SourceForge {
    /// The forges of these repositories, each once.
    pub fn all(repositories: &[RepoConfig]) -> Arc<[Self]> {
        let mut all = Vec::new();
        for forge in repositories.iter().filter_map(Self::of) {
            if !all.contains(&forge) {
                all.push(forge);
            }
        }
        all.into()
    }

    fn of(repository: &RepoConfig) -> Option<Self> {
        let (address, host) = (repository.forge.as_ref()?, repository.host());
        Some(Self { provider: address.provider, api: address.api.clone(), host: host.to_owned() })
    }

    fn has_pages_at(&self, host: &str) -> bool {
        self.host == host || authority(&self.api) == host
    }

    /// The project that a page's path names, below the path at which the forge lives.
    pub fn address(&self, path: &[String]) -> Option<ForgeAddress> {
        let path = below_mount(&self.api, path);
        let length = if self.provider.info().has_subgroups { path.len().max(2) } else { 2 };
        let project = path.get(..length)?.join("/");
        Some(ForgeAddress { provider: self.provider, api: self.api.clone(), project })
    }
}

impl RepoConfig {
    /// The configured forge whose pages are at this host.
    pub fn source_forge(&self, host: &str) -> Option<SourceForge> {
        let others = self.release_notes.forges.iter().cloned();
        SourceForge::of(self).into_iter().chain(others).find(|forge| forge.has_pages_at(host))
    }

    /// Whether `privateSources` names this project.
    pub fn may_quote(&self, project: &str) -> bool {
        let matches =
            |name: &str| self.release_notes.private.iter().any(|pattern| pattern.0.matches(name));
        !project.is_empty() && (matches(project) || matches(&project.to_lowercase()))
    }
}
