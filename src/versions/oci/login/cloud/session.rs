//! A cloud login during one pass: the password in use, and its replacement after a refusal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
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
    last_login: tokio::sync::Mutex<Result<Option<LoginTime>, Problem>>,
}

#[derive(Clone, Copy)]
struct LoginTime {
    at: Instant,
    /// How long its password cannot have expired.
    fresh_for: Duration,
}

impl LoginTime {
    /// An end that has already passed comes from a wrong clock, and says nothing.
    fn now(expires: Option<Timestamp>) -> Self {
        let life = expires.and_then(|end| Timestamp::now().duration_until(end).try_into().ok());
        let fresh_for = life.map_or(FRESH, |life: Duration| FRESH.min(life / 2));
        Self { at: Instant::now(), fresh_for }
    }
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
        match last_login.clone()? {
            Some(last) if last.at > sent => return Ok(true),
            Some(last) if last.at.elapsed() < last.fresh_for => return Ok(false),
            _ => {}
        }
        let outcome = self.login.log_in(connection).await;
        *last_login = outcome.clone().map(|password| Some(LoginTime::now(password.expires)));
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
