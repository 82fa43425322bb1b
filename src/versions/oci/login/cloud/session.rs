//! A cloud login during one pass: the password in use, and its replacement after a refusal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use url::Url;

use super::{CloudLogin, CloudPassword};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::versions::oci::connection::Connection;
use crate::versions::oci::login::credential::RegistryCredential;

/// A password that is refused so soon after the login lacks a right, and another would too.
const FRESH: Duration = Duration::from_secs(60);

pub struct CloudSession {
    pub login: Arc<CloudLogin>,
    password: Mutex<Option<CloudPassword>>,
    /// When this pass last logged in, or why it could not.
    last_login: tokio::sync::Mutex<Result<Option<Instant>, Problem>>,
}

impl CloudSession {
    pub fn new(login: Arc<CloudLogin>) -> Self {
        Self { password: Mutex::new(login.kept()), login, last_login: Ok(None).into() }
    }

    /// Logs in, unless an earlier pass has left a password that lasts.
    pub async fn open(&self, connection: &Connection) -> Result<(), Problem> {
        if self.credential().is_none() {
            self.replace(connection, Instant::now()).await?;
        }
        Ok(())
    }

    pub fn credential(&self) -> Option<RegistryCredential> {
        self.password.lock().as_ref().map(|password| password.credential.clone())
    }

    /// A cloud's token opens more than this registry, and the operator gave it to this host alone.
    /// The clouds' own registries are their own token services.
    pub fn check_token_service(&self, registry: &Url, service: &Url) -> Result<(), Problem> {
        if service.origin() == registry.origin() {
            return Ok(());
        }
        let (host, other) = (authority(registry), service.origin().ascii_serialization());
        let provider = self.login.provider.name();
        Err(Problem::new(
            format!(
                "{host} asks for a login at {other}, but `login: {provider}` is for {host} only"
            ),
            "reach the registry by the cloud's own name for it, with `mirrors` if need be",
        ))
    }

    /// Hears that a request which began at `sent` was refused, as it is when a password has been
    /// revoked or has expired within the pass. Says whether there is a newer one to try.
    pub async fn replace(&self, connection: &Connection, sent: Instant) -> Result<bool, Problem> {
        let mut last_login = self.last_login.lock().await;
        if let Some(time) = last_login.clone()?.filter(|time| *time + FRESH > sent) {
            return Ok(time > sent);
        }
        let outcome = self.login.log_in(connection).await;
        *last_login = outcome.clone().map(|_| Some(Instant::now()));
        *self.password.lock() = Some(outcome?);
        Ok(true)
    }

    /// What to do if the registry refuses the password.
    pub fn remedy(&self) -> String {
        let password = self.password.lock();
        let identity = password.as_ref().map_or("the identity", |password| &password.identity);
        format!("that {identity} has {}", self.login.rights())
    }
}
