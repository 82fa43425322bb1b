//! Trades this process's identity in a cloud for a registry's password, with no helper program.

mod actions;
mod aws;
mod azure;
mod client;
mod gcp;
mod session;

use std::fmt;

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use secrecy::SecretString;

use aws::AwsLogin;
use client::CloudClient;
pub use session::CloudSession;

use super::credential::RegistryCredential;
use crate::domain::types::cloud_provider::CloudProvider;
use crate::domain::types::diagnostic::Problem;
use crate::versions::oci::connection::Connection;

/// A token is given up so long before its end, as a pass takes time and clocks differ.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// One `login` in the operator's settings. It outlives a pass, and keeps its tokens in memory.
pub struct CloudLogin {
    pub provider: CloudProvider,
    password: Mutex<Option<CloudPassword>>,
    aws: AwsLogin,
}

#[derive(Clone)]
struct CloudPassword {
    credential: RegistryCredential,
    /// Whose it is, for messages.
    identity: String,
    /// One with no known end serves a single pass.
    expires: Option<Timestamp>,
}

impl CloudPassword {
    fn new(user: &str, password: SecretString, expires: Option<Timestamp>, identity: &str) -> Self {
        let credential = RegistryCredential::Password { user: user.to_owned(), password };
        Self { credential, identity: identity.to_owned(), expires }
    }
}

impl fmt::Debug for CloudLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.provider.fmt(f)
    }
}

impl CloudLogin {
    pub fn new(provider: CloudProvider) -> Self {
        Self { provider, password: Mutex::default(), aws: AwsLogin::default() }
    }

    /// The password of an earlier login, unless it has expired.
    fn kept(&self) -> Option<CloudPassword> {
        self.password.lock().clone().filter(|password| lasts(password.expires))
    }

    /// Gets a new password for the registry, and keeps it.
    async fn log_in(&self, connection: &Connection) -> Result<CloudPassword, Problem> {
        let (client, host, provider) =
            (client_of(connection), connection.host(), self.provider.name());
        let password = match self.provider {
            CloudProvider::Aws => self.aws.log_in(&client, &host).boxed(),
            CloudProvider::Gcp => gcp::log_in(&client).boxed(),
            CloudProvider::Azure => azure::log_in(&client, connection).boxed(),
        };
        let password = password.await;
        *self.password.lock() = password.clone().ok();
        let password =
            password.map_err(|problem| problem.about(format!("`login: {provider}` for {host}")))?;
        tracing::info!(host, provider, identity = password.identity, "logged in");
        Ok(password)
    }

    /// The digest of a tag in ECR, and when that was pushed to the repository at `path`.
    pub async fn ecr_push(
        &self,
        connection: &Connection,
        path: &str,
        tag: &str,
    ) -> Result<Option<(String, Timestamp)>, Problem> {
        let (client, host) = (client_of(connection), connection.host());
        self.aws.pushed(&client, &host, (path, tag)).boxed().await
    }

    /// What the identity needs in order to list and pull.
    fn rights(&self) -> &'static str {
        match self.provider {
            CloudProvider::Aws => "the policy `AmazonEC2ContainerRegistryReadOnly`",
            CloudProvider::Gcp => "the role `roles/artifactregistry.reader`",
            CloudProvider::Azure => "the role `AcrPull`",
        }
    }
}

fn client_of(connection: &Connection) -> CloudClient {
    CloudClient::new(connection.shared.http.clone(), connection.shared.retries.clone())
}

fn lasts(expires: Option<Timestamp>) -> bool {
    expires.is_some_and(|end| Timestamp::now().duration_until(end) > MARGIN)
}

/// Names the identity that a problem arose with.
fn tried(identity: &str) -> impl Fn(Problem) -> Problem {
    move |problem| problem.about(format!("tried {identity}"))
}
