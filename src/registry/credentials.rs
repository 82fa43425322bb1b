//! Finds a registry's credentials where Docker keeps them.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io, thread};

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::oneshot;

use super::image::{DOCKER_HUB, canonical_host};
use crate::text::without_bom;

const HELPER_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Credential {
    Password {
        user: String,
        password: SecretString,
    },
    /// Traded for a token.
    IdentityToken(SecretString),
    /// Sent as the bearer token, unchanged.
    RegistryToken(SecretString),
}

impl Credential {
    pub fn secret(&self) -> &str {
        let (Self::Password { password: secret, .. }
        | Self::IdentityToken(secret)
        | Self::RegistryToken(secret)) = self;
        secret.expose_secret()
    }
}

/// The credential for `host`, or why there is none. The reason never holds a secret.
pub async fn find(host: &str) -> Result<Credential, String> {
    let (sender, receiver) = oneshot::channel();
    let host = canonical_host(host);
    // A helper may hang, and a plain thread does not keep the process from ending.
    thread::spawn(move || sender.send(read(&host)));
    match tokio::time::timeout(HELPER_TIMEOUT, receiver).await {
        Ok(Ok(found)) => found,
        _ => Err("Docker's credential helper did not answer".to_owned()),
    }
}

fn config_path() -> Option<PathBuf> {
    let named = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(named.or_else(|| Some(env::home_dir()?.join(".docker")))?.join("config.json"))
}

fn read(host: &str) -> Result<Credential, String> {
    let path = config_path().ok_or("neither DOCKER_CONFIG nor HOME is set")?;
    let file = path.display();
    let text = fs::read_to_string(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => format!("there is no {file}"),
        _ => format!("{file} cannot be read: {error}"),
    })?;
    let mut config: Value = serde_json::from_str(without_bom(&text))
        .map_err(|error| format!("{file} is not valid JSON at line {}", error.line()))?;
    // The crate compares Docker Hub's key exactly, takes an empty string for a value, and knows
    // no `registrytoken`.
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    let entry = config.get("auths").and_then(|auths| entry_for(auths, host));
    if let Some(token) = entry.as_ref().and_then(|entry| entry.get("registrytoken")?.as_str()) {
        return Ok(Credential::RegistryToken(token.into()));
    }
    if let Some(entry) = entry {
        config["auths"] = serde_json::json!({ server: entry });
    }
    match docker_credential::get_credential_from_reader(config.to_string().as_bytes(), server) {
        Ok(DockerCredential::IdentityToken(token)) => Ok(Credential::IdentityToken(token.into())),
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(Credential::Password { user, password: password.into() })
        }
        Err(Failure::NoCredentialConfigured) => Err(format!("{file} has no entry for {host}")),
        Err(Failure::HelperFailure { helper, .. }) => {
            Err(format!("the helper `{helper}` gave none"))
        }
        Err(Failure::HelperCommunicationError | Failure::MalformedHelperResponse) => {
            Err(format!("the credential helper that {file} names is missing or broken"))
        }
        Err(_) => Err(format!("the entry for {host} in {file} is malformed")),
    }
}

/// The host's entry in `auths`, however its key is spelt, without empty fields.
fn entry_for(auths: &Value, host: &str) -> Option<Value> {
    let names_host = |key: &str| {
        let key = key
            .split_once("://")
            .map_or(key.trim_end_matches('/'), |(_, rest)| rest.split('/').next().unwrap_or(rest));
        canonical_host(key) == host
    };
    let spelt_otherwise = || Some(auths.as_object()?.iter().find(|(key, _)| names_host(key))?.1);
    let mut entry = auths.get(host).or_else(spelt_otherwise)?.as_object()?.clone();
    entry.retain(|_, value| value != "");
    Some(entry.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_is_found_under_every_spelling_of_its_host() {
        for key in ["https://index.docker.io/v1/", "docker.io", "registry-1.docker.io"] {
            let auths =
                json!({ key: { "auth": "x", "identitytoken": "" }, "ghcr.io": { "auth": "y" } });
            assert_eq!(entry_for(&auths, DOCKER_HUB), Some(json!({ "auth": "x" })));
            assert_eq!(entry_for(&auths, "ghcr.io:8443"), None);
        }
    }
}
