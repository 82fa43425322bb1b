//! The operator's settings, which name hosts and credentials, from a file, flags and the environment.

mod address;
mod discover;
mod forge_name;
mod keyless;
mod keys;
mod layers;
mod notify;
mod operator;
mod policy_repos;
mod registries;
mod release_notes;
mod secrets;
mod service;
mod tokens;

use std::sync::Arc;

use address::RepoLocation;
use discover::Discover;
pub use forge_name::ForgeName;
pub use keyless::KeylessSettings;
pub use notify::Chat;
pub use operator::{OperatorSettings, RepoEntry};
use release_notes::ReleaseNoteAccess;
pub use release_notes::SourceForge;
pub use service::{Service, Timing};
use tokens::Access;

use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::forge::{ForgeAddress, ForgeCredential};
use crate::git::{GitLogin, Remote, Signing, Ssh};
use crate::sys::http::Http;
use crate::versions::oci::AllowedRegistries;

/// A repository to serve, with all that it takes to reach it.
#[derive(Clone)]
pub struct RepoConfig {
    /// As the operator wrote it.
    pub url: String,
    /// Host and path, the same however the URL is spelt.
    pub key: String,
    /// What git is given.
    git_url: String,
    /// `None` for plain git.
    forge: Option<ForgeAddress>,
    /// The branch that holds the Flux objects, if not the default one.
    pub branch: Option<String>,
    pub former_authors: Vec<String>,
    /// The repositories that hold its policies and automations.
    pub policy_repos: Vec<RepoConfig>,
    pub timing: Timing,
    /// Which of an owner's repositories this stands for, if it stands for several.
    pub discover: Option<Discover>,
    release_notes: ReleaseNoteAccess,
    pub keyless: KeylessSettings,
    /// The position of the entry that discovered it.
    pub found_by: Option<usize>,
    /// Its entry's `allowedRegistries`, which replace the top's.
    pub allowed: Option<Vec<AllowedRegistries>>,
    pub operator: crate::domain::settings::OperatorLayers,
    pub chats: Vec<Chat>,
    /// The URLs of those that are served with its policies and automations.
    pub tenants: Vec<String>,
    /// A missing token or key fails this repository only.
    keys: Result<Arc<Keys>, Problem>,
}

#[derive(Clone, Default)]
struct Keys {
    access: Option<Access>,
    ssh: Ssh,
    signing: Signing,
}

impl RepoConfig {
    fn new(entry: &RepoEntry, location: RepoLocation, keys: Result<Keys, Problem>) -> Self {
        let RepoLocation { git_url, key, forge, .. } = location;
        let (url, branch) = (entry.url.clone(), entry.branch.clone());
        Self {
            url,
            key,
            git_url,
            forge,
            branch,
            former_authors: Vec::new(),
            policy_repos: Vec::new(),
            timing: Timing::default(),
            discover: entry.discover.clone(),
            release_notes: ReleaseNoteAccess::default(),
            keyless: KeylessSettings::default(),
            found_by: None,
            allowed: None,
            chats: Vec::new(),
            operator: Default::default(),
            tenants: Vec::new(),
            keys: keys.map(Arc::new),
        }
    }

    /// Empty for a local repository.
    pub fn host(&self) -> &str {
        self.key.split('/').next().unwrap_or_default()
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.key.rsplit('/').next().unwrap_or_default().trim_end_matches(".git")
    }

    pub fn remote(&self, http: &Http) -> Remote {
        let Keys { access, ssh, signing } = self.keys.as_deref().cloned().unwrap_or_default();
        let login = access
            .filter(|_| address::is_http(&self.git_url))
            .map(|Access { credential, user }| GitLogin { user, tokens: credential.tokens(http) });
        Remote::new(&self.git_url, login, ssh, signing, http)
    }

    /// The forge and how to log in to it; `None` for plain git. An error if a secret is unusable now.
    pub fn credentials(&self) -> Result<Option<(&ForgeAddress, &ForgeCredential)>, Diagnostic> {
        self.usable_keys().map_err(|problem| problem.general(Code::Settings))?;
        Ok(self.forge_login())
    }

    /// The same with no check of the secrets, which for an App takes a signature.
    pub fn forge_login(&self) -> Option<(&ForgeAddress, &ForgeCredential)> {
        self.forge.as_ref().zip(Some(&self.keys.as_ref().ok()?.access.as_ref()?.credential))
    }

    /// A text that differs whenever a setting does that bears on what a pass finds to do.
    pub fn deciding_settings(&self) -> String {
        let Self { former_authors, found_by, allowed, operator, tenants, .. } = self;
        format!("{former_authors:?} {} {allowed:?} {operator:?} {tenants:?}", found_by.is_some())
    }

    fn usable_keys(&self) -> Result<&Keys, Problem> {
        let keys = self.keys.as_ref().map_err(Problem::clone)?;
        keys.access.iter().try_for_each(|access| access.credential.check())?;
        keys.signing.check()?;
        Ok(keys)
    }
}
