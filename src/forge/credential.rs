//! How the bot logs in to a forge: with a token, or as an App that mints its own.

use std::sync::Arc;

use crate::domain::types::diagnostic::Problem;
use crate::sys::http::Http;
use crate::sys::secret::{Secret, Tokens};

#[derive(Clone)]
pub enum ForgeCredential {
    Token(Secret),
    App(Arc<dyn AppInstallation>),
}

/// What an App's token is for.
#[derive(Clone, Copy)]
pub enum TokenScope {
    Read,
    Write,
    Attestations,
    Sweep,
}

/// An App on one repository, or on all of an owner's, which it may then only list or sweep.
pub trait AppInstallation: Send + Sync {
    fn tokens(self: Arc<Self>, http: &Http) -> Arc<dyn Tokens>;

    /// Checks that the App's key can be read and can sign.
    fn check(&self) -> Result<(), Problem>;

    /// The same App on another repository of the same server.
    fn for_project(&self, project: &str, scope: TokenScope) -> Arc<dyn AppInstallation>;
}

impl ForgeCredential {
    pub fn tokens(&self, http: &Http) -> Arc<dyn Tokens> {
        match self {
            Self::Token(secret) => Arc::new(secret.clone()),
            Self::App(installation) => installation.clone().tokens(http),
        }
    }

    /// Checks that the secret can be read and has the right form. Nothing is sent.
    pub fn check(&self) -> Result<(), Problem> {
        match self {
            Self::Token(secret) => secret.word().map(drop),
            Self::App(installation) => installation.check(),
        }
    }

    /// The credential to read another repository on the same server. An App gets a token for that
    /// one alone.
    pub fn for_reading(&self, project: &str) -> Self {
        self.for_project(project, TokenScope::Read)
    }

    /// The credential to write to another repository on the same server.
    pub fn for_serving(&self, project: &str) -> Self {
        self.for_project(project, TokenScope::Write)
    }

    /// The credential to read the attestations of a repository on the same server, and nothing else.
    pub fn for_attestations(&self, project: &str) -> Self {
        self.for_project(project, TokenScope::Attestations)
    }

    /// The credential to read the refs, pull requests and issues of all an owner's repositories.
    pub(super) fn for_sweeping(&self, every_project: &str) -> Self {
        self.for_project(every_project, TokenScope::Sweep)
    }

    fn for_project(&self, project: &str, scope: TokenScope) -> Self {
        match self {
            Self::Token(_) => self.clone(),
            Self::App(installation) => Self::App(installation.for_project(project, scope)),
        }
    }
}
