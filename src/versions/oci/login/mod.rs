//! The credential for one registry during one pass, and the grants that it earned.

mod challenge;
mod docker_config;
pub mod helper;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use secrecy::ExposeSecret;
use tokio::sync::OnceCell;

pub use challenge::{Challenge, Grant, basic};
use docker_config::WITHHELD;
pub use docker_config::{RegistryCredential, Source};

use super::transport::RegistryReply;
use crate::domain::types::diagnostic::Problem;

/// Starts the remedy of a refusal that a login might have avoided.
pub const NO_LOGIN: &str = "check the image's name, or ";

/// A repository's latest grant, and the scope that it was asked for with. Its lock makes requests
/// that need the same token wait for one.
pub type GrantSlot = Arc<tokio::sync::Mutex<Option<(Option<String>, Grant)>>>;

pub struct RegistryLogin {
    host: String,
    source: Source,
    helper_timeout: Duration,
    credential: OnceCell<Result<RegistryCredential, String>>,
    /// By repository path.
    slots: Mutex<HashMap<String, GrantSlot>>,
}

impl RegistryLogin {
    pub fn new(host: String, source: Source, helper_timeout: Duration) -> Self {
        Self { host, source, helper_timeout, credential: OnceCell::new(), slots: Mutex::default() }
    }

    pub async fn credential(&self) -> Option<&RegistryCredential> {
        let find = || self.source.find(&self.host, self.helper_timeout);
        self.credential.get_or_init(find).await.as_ref().ok()
    }

    pub fn slot(&self, path: &str) -> GrantSlot {
        Arc::clone(lock(&self.slots).entry(path.to_owned()).or_default())
    }

    /// Explains a reply that is not the one hoped for. It may echo the credential or `grants`.
    pub fn refusal(&self, reply: &RegistryReply, grants: &[Grant]) -> Problem {
        let credential = self.credential.get().and_then(|found| found.as_ref().ok());
        let basic = challenge::basic(credential);
        let headers = grants.iter().chain(&basic).map(ExposeSecret::expose_secret);
        let mut secrets: Vec<_> = headers.filter_map(|h| Some(h.split_once(' ')?.1)).collect();
        let encoded = credential.map(|credential| {
            url::form_urlencoded::byte_serialize(credential.secret().as_bytes()).collect::<String>()
        });
        secrets.extend(
            credential.map(RegistryCredential::secret).into_iter().chain(encoded.as_deref()),
        );
        let (host, summary) = (&self.host, reply.summary(&secrets));
        let log_in =
            format!("log in, by `docker login {host}` or under `registries` in `--config`");
        match (reply.status.as_u16(), self.credential.get()) {
            (401 | 403 | 404, login) => Problem::new(
                format!("{summary}: missing or not permitted"),
                match login {
                    _ if matches!(self.source, Source::Withheld) => WITHHELD.to_owned(),
                    Some(Ok(_)) => format!(
                        "check the image's name, and that the login for {host} may list and pull it"
                    ),
                    Some(Err(why)) => format!("{NO_LOGIN}{log_in}: {why}"),
                    None => "check the image's name".to_owned(),
                },
            ),
            (407, _) => Problem::new(summary, "put the proxy's login in its URL"),
            (429, _) if reply.is_spent() => Problem::new(
                format!("{summary}: the allowance of pulls is spent"),
                format!("wait some hours, use a mirror, or {log_in}"),
            ),
            (429, _) => Problem::new(summary, format!("wait, or for a higher limit {log_in}")),
            (408 | 499.., _) => Problem::new(summary, "run again when the registry is back"),
            _ => Problem::new(summary, "check that this host is a container registry"),
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
