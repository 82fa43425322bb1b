//! The operator's keys: a GitHub App's, git's for SSH, and the one that signs commits. Each comes
//! from the settings, else from its variables.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::secrets::SecretSources;
use crate::domain::types::diagnostic::Problem;
use crate::git::{Signing, SigningKey, Ssh};
use crate::sys::secret::Secret;

const APP_ID: &str = "IMAGEBUMP_APP_ID";
const APP_KEY: &str = "IMAGEBUMP_APP_KEY";
const API_COMMITS: &str = "IMAGEBUMP_API_COMMITS";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AppSettings {
    /// The App ID or the Client ID.
    #[schemars(extend("type" = ["string", "integer"]))]
    id: String,
    /// The variable that holds the App's private key, as downloaded.
    key_env: Option<String>,
    /// The file that holds the App's private key.
    key_file: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SshSettings {
    /// The variable that holds the private key.
    key_env: Option<String>,
    /// The file that holds the private key.
    key_file: Option<PathBuf>,
    /// The variable that holds lines of `known_hosts`. Only those servers are then trusted.
    known_hosts_env: Option<String>,
    /// The file that holds lines of `known_hosts`.
    known_hosts_file: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SigningSettings {
    /// The variable that holds an SSH private key, or an armoured GPG secret key.
    key_env: Option<String>,
    /// The file that holds that key.
    key_file: Option<PathBuf>,
    /// The variable that holds the GPG key's passphrase.
    passphrase_env: Option<String>,
    /// The file that holds that passphrase.
    passphrase_file: Option<PathBuf>,
    /// The key's owner, as `Name <address>`. Forges mark a commit as verified only if the key
    /// belongs to this account.
    committer: Option<String>,
}

fn required(key: Option<Secret>, section: &str) -> Result<Secret, Problem> {
    key.ok_or_else(|| Problem::new(format!("`{section}` has no key"), "add `keyFile` or `keyEnv`"))
}

/// An App's id and private key.
pub fn app(
    settings: Option<&AppSettings>,
    sources: &SecretSources,
) -> Result<Option<(String, Secret)>, Problem> {
    if let Some(AppSettings { id, key_env, key_file }) = settings {
        let key = required(sources.named("key", key_env, key_file)?, "githubApp")?;
        return Ok(Some((id.clone(), key)));
    }
    match (sources.value(APP_ID), sources.usual(APP_KEY)?) {
        (Some(id), Some(key)) => Ok(Some((id, key))),
        (None, None) => Ok(None),
        _ => Err(Problem::new(
            "a GitHub App needs both an id and a private key",
            format!("set {APP_ID}, and {APP_KEY} or {APP_KEY}_FILE"),
        )),
    }
}

pub fn ssh(settings: Option<&SshSettings>, sources: &SecretSources) -> Result<Ssh, Problem> {
    let (key, known_hosts) = match settings {
        Some(given) => (
            sources.named("key", &given.key_env, &given.key_file)?,
            sources.named("knownHosts", &given.known_hosts_env, &given.known_hosts_file)?,
        ),
        None => (None, None),
    };
    let or_usual = |secret: Option<Secret>, name| match secret {
        None => sources.usual(name),
        secret => Ok(secret),
    };
    Ok(Ssh {
        key: or_usual(key, "IMAGEBUMP_SSH_KEY")?,
        known_hosts: or_usual(known_hosts, "IMAGEBUMP_KNOWN_HOSTS")?,
    })
}

pub fn signing(
    settings: Option<&SigningSettings>,
    api_commits: Option<bool>,
    sources: &SecretSources,
) -> Result<Signing, Problem> {
    let (key, passphrase, committer) = match settings {
        Some(given) => (
            Some(required(sources.named("key", &given.key_env, &given.key_file)?, "signing")?),
            sources.named("passphrase", &given.passphrase_env, &given.passphrase_file)?,
            given.committer.clone(),
        ),
        None => (
            sources.usual("IMAGEBUMP_SIGNING_KEY")?,
            sources.usual("IMAGEBUMP_SIGNING_PASSPHRASE")?,
            sources.value("IMAGEBUMP_COMMITTER"),
        ),
    };
    if let Some(key) = key {
        return SigningKey::new(key, passphrase, committer.as_deref()).map(Signing::Key);
    }
    let through_api = match (api_commits, sources.value(API_COMMITS)) {
        (Some(setting), _) => setting,
        (None, Some(value)) => value.trim().to_lowercase().parse().map_err(|_| {
            Problem::new(format!("{API_COMMITS} is no boolean"), "set it to `true` or `false`")
        })?,
        (None, None) => true,
    };
    Ok(if through_api { Signing::Forge } else { Signing::Off })
}
