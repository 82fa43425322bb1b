//! Logging in to registries. Each source of credentials is one file and one [`LoginSource`].

mod challenge;
mod cloud;
mod credential;
mod docker_config;
mod explicit;
mod helper;
mod state;

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

pub use challenge::{Challenge, Grant, basic};
pub use cloud::CloudLogin;
use cloud::CloudSession;
use credential::RegistryCredential;
pub use docker_config::DockerLogins;
use docker_config::DockerSource;
pub use explicit::{ExplicitLogin, SecretSetting};
pub use helper::is_helper;
pub use state::RegistryLogin;

use crate::domain::types::diagnostic::Problem;

const WITHHELD: &str = "check the image's name; a discovered repository gets none of the \
                        operator's logins unless `allowedRegistries` is set";

/// Where the credential for one registry comes from.
#[derive(Clone, Debug)]
pub enum LoginSource {
    /// What the files of Docker and Podman have for a repository, in the order to try it.
    Docker(Vec<DockerSource>),
    /// What follows `docker-credential-`.
    Helper(String),
    Explicit(ExplicitLogin),
    Cloud(Arc<CloudLogin>),
    /// The repository that asks is not trusted with any.
    Withheld,
}

/// Yields the credential, or why there is none. The reason never holds a secret.
type PendingCredential = BoxFuture<'static, Result<RegistryCredential, String>>;

/// The credential of one pass.
enum PassCredential {
    /// It is awaited only if the registry wants a login, and public images are read even if it
    /// yields none.
    Fixed(Shared<PendingCredential>),
    /// Nothing is read without it, and it may be replaced.
    Cloud(Box<CloudSession>),
}

impl LoginSource {
    /// An error is a mistake in the settings, and stops every lookup that the login is for.
    fn credential(&self, host: &str, timeout: Duration) -> Result<PassCredential, Problem> {
        let host = host.to_owned();
        let pending = match self.clone() {
            Self::Docker(sources) => {
                async move { docker_config::first(sources, &host, timeout).await }.boxed()
            }
            Self::Helper(name) => async move { helper::ask(&name, &host, timeout).await }.boxed(),
            Self::Explicit(login) => ready(Ok(login.read()?)).boxed(),
            Self::Withheld => ready(Err(WITHHELD.to_owned())).boxed(),
            Self::Cloud(login) => {
                return Ok(PassCredential::Cloud(CloudSession::new(login).into()));
            }
        };
        Ok(PassCredential::Fixed(pending.shared()))
    }
}
