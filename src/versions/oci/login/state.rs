//! The credential for a registry or a path in it during one pass, and the grants that it earned.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use secrecy::ExposeSecret;

use super::challenge::{self, Grant};
use super::cloud::CloudSession;
use super::credential::RegistryCredential;
use super::{LoginSource, PassCredential, WITHHELD};
use crate::domain::types::diagnostic::{Problem, ProblemKind};
use crate::versions::oci::connection::Connection;
use crate::versions::oci::key::RegistryKey;
use crate::versions::oci::transport::RegistryReply;

/// A repository's latest grant, and the scope that it was asked for with. Its lock makes requests
/// that need the same token wait for one.
pub type GrantSlot = Arc<tokio::sync::Mutex<Option<(Option<String>, Grant)>>>;

pub struct RegistryLogin {
    /// What the credential was given for.
    pub(in crate::versions::oci) key: RegistryKey,
    is_withheld: bool,
    credential: PassCredential,
    /// By repository path.
    slots: Mutex<HashMap<String, GrantSlot>>,
}

impl RegistryLogin {
    pub fn new(
        key: &RegistryKey,
        source: &LoginSource,
        timeout: Duration,
    ) -> Result<Self, Problem> {
        Ok(Self {
            key: key.clone(),
            is_withheld: matches!(source, LoginSource::Withheld),
            credential: source.credential(&key.host, timeout)?,
            slots: Mutex::default(),
        })
    }

    /// Asks a source that will be needed. Later, its time would count as the registry's silence.
    pub async fn prepare(&self, connection: &Connection) -> Result<(), Problem> {
        match self.cloud() {
            Some(cloud) => cloud.open(connection).await?,
            None if connection.initial_challenge.is_some() => drop(self.credential().await),
            None => {}
        }
        Ok(())
    }

    /// The first call asks the source.
    pub async fn credential(&self) -> Option<RegistryCredential> {
        match &self.credential {
            PassCredential::Fixed(pending) => pending.clone().await.ok(),
            PassCredential::Cloud(cloud) => cloud.credential(),
        }
    }

    /// What the source has answered, if it was asked.
    fn known(&self) -> Option<Result<RegistryCredential, String>> {
        match &self.credential {
            PassCredential::Fixed(pending) => pending.peek().cloned(),
            PassCredential::Cloud(cloud) => cloud.credential().map(Ok),
        }
    }

    pub fn cloud(&self) -> Option<&CloudSession> {
        match &self.credential {
            PassCredential::Fixed(_) => None,
            PassCredential::Cloud(cloud) => Some(cloud),
        }
    }

    /// Hears that a request which began at `sent` was refused, and says whether there is a newer
    /// credential to try.
    pub async fn replace(&self, connection: &Connection, sent: Instant) -> Result<bool, Problem> {
        let Some(cloud) = self.cloud() else { return Ok(false) };
        let is_replaced = cloud.replace(connection, sent).await?;
        if is_replaced {
            self.slots.lock().clear();
        }
        Ok(is_replaced)
    }

    /// The credential as it can be sent to a registry that has not said how to log in.
    pub async fn unchallenged_grant(&self) -> Option<Grant> {
        match self.credential().await? {
            RegistryCredential::RegistryToken(token) => {
                Some(format!("Bearer {}", token.expose_secret()).into())
            }
            credential => challenge::basic(Some(&credential)),
        }
    }

    pub fn slot(&self, path: &str) -> GrantSlot {
        Arc::clone(self.slots.lock().entry(path.to_owned()).or_default())
    }

    /// Explains a reply that is not the one hoped for. It may echo the credential or `grants`.
    pub fn refusal(&self, reply: &RegistryReply, grants: &[Grant]) -> Problem {
        let known = self.known().and_then(Result::ok);
        let credential = known.as_ref();
        let basic = challenge::basic(credential);
        let headers = grants.iter().chain(&basic).map(ExposeSecret::expose_secret);
        let mut secrets: Vec<_> = headers.filter_map(|h| Some(h.split_once(' ')?.1)).collect();
        let encoded = credential.map(|credential| {
            url::form_urlencoded::byte_serialize(credential.secret().as_bytes()).collect::<String>()
        });
        secrets.extend(
            credential.map(RegistryCredential::secret).into_iter().chain(encoded.as_deref()),
        );
        let (host, summary) = (&self.key.host, reply.summary(&secrets));
        let log_in =
            format!("log in, by `docker login {host}` or under `registries` in `--config`");
        match reply.status.as_u16() {
            401 | 403 | 404 => self.denial(format!("{summary}: missing or not permitted"), &log_in),
            407 => Problem::new(summary, "put the proxy's login in its URL"),
            429 if reply.is_spent() => Problem::new(
                format!("{summary}: the allowance of pulls is spent"),
                format!("wait some hours, use a mirror, or {log_in}"),
            ),
            429 => Problem::new(summary, format!("wait, or for a higher limit {log_in}")),
            408 | 499.. => Problem::new(summary, "run again when the registry is back"),
            _ => Problem::new(summary, "check that this host is a container registry"),
        }
    }

    fn denial(&self, cause: String, log_in: &str) -> Problem {
        let (key, check) = (&self.key, "check the image's name");
        if let Some(cloud) = self.cloud() {
            return Problem::new(cause, format!("{check}, and {}", cloud.remedy()));
        }
        match self.known() {
            _ if self.is_withheld => Problem::new(cause, WITHHELD),
            Some(Ok(_)) => Problem::new(
                cause,
                format!("{check}, and that the login for {key} may list and pull it"),
            ),
            Some(Err(why)) => {
                let how_to_log_in =
                    format!("{log_in}; no login was sent, because {why}").into_boxed_str();
                Problem::new(cause, format!("{check}, or {how_to_log_in}"))
                    .of_kind(ProblemKind::NoRegistryLogin { how_to_log_in })
            }
            None => Problem::new(cause, check),
        }
    }
}
