//! Finds a registry's credentials where Docker and Podman keep them.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, io};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use super::credential::RegistryCredential;
use super::helper;
use crate::domain::types::text::without_bom;
use crate::versions::oci::key::RegistryKey;

const INLINE_VARIABLE: &str = "DOCKER_AUTH_CONFIG";
const IN_HOME: &str = ".docker/config.json";
const FILE_VARIABLE: &str = "REGISTRY_AUTH_FILE";

/// The documents that hold logins, in the order in which they count, or why one cannot be read.
pub struct DockerLogins(Vec<Result<AuthDocument, String>>);

struct AuthDocument {
    /// What to call it in a message.
    name: String,
    /// Entries without a login are left out.
    auths: Vec<(RegistryKey, DockerSource)>,
    helpers: Vec<(RegistryKey, String)>,
    store: Option<String>,
}

/// One place that may have the credential for a repository.
#[derive(Clone)]
pub enum DockerSource {
    Inline(RegistryCredential),
    Helper(String),
    /// Why a document has none.
    Nothing(String),
}

impl std::fmt::Debug for DockerSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("DockerSource")
    }
}

/// The first credential that one of `sources` gives, or why there is none.
pub async fn first(
    sources: Vec<DockerSource>,
    host: &str,
    helper_timeout: Duration,
) -> Result<RegistryCredential, String> {
    let mut reasons = Vec::new();
    for source in sources {
        match source {
            DockerSource::Inline(credential) => return Ok(credential),
            DockerSource::Helper(name) => match helper::ask(&name, host, helper_timeout).await {
                Ok(credential) => return Ok(credential),
                Err(why) => reasons.push(why),
            },
            DockerSource::Nothing(why) => reasons.push(why),
        }
    }
    Err(reasons.join(", and "))
}

impl DockerLogins {
    pub fn read() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let inline = variable(INLINE_VARIABLE)
            .map(|text| AuthDocument::parse(INLINE_VARIABLE.to_owned(), &text.to_string_lossy()));
        // People paste the document itself in place of its path, so that is not repeated.
        let named = variable(FILE_VARIABLE).map(|path| {
            AuthDocument::read(format!("file that {FILE_VARIABLE} names"), Path::new(&path))
        });
        let own = variable("DOCKER_CONFIG").map(|folder| Path::new(&folder).join("config.json"));
        let dockers = match (own, env::home_dir()) {
            (Some(path), _) => AuthDocument::read(path.display().to_string(), &path),
            (None, Some(home)) => AuthDocument::read(format!("~/{IN_HOME}"), &home.join(IN_HOME)),
            (None, None) => Err("neither DOCKER_CONFIG nor HOME is set".to_owned()),
        };
        Self(inline.into_iter().chain(named).chain([dockers]).collect())
    }

    /// Where to look for the login of a repository, in order, and the key that this holds for.
    pub(in crate::versions::oci) fn of(
        &self,
        name: &RegistryKey,
    ) -> (RegistryKey, Vec<DockerSource>) {
        let mut sources = Vec::new();
        for document in &self.0 {
            match document {
                Ok(document) => {
                    if let Some(key) = document.offer(name, &mut sources) {
                        return (key.clone(), sources);
                    }
                }
                Err(why) => sources.push(DockerSource::Nothing(why.clone())),
            }
        }
        (name.whole_host(), sources)
    }
}

impl AuthDocument {
    fn read(name: String, path: &Path) -> Result<Self, String> {
        let text = fs::read_to_string(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => format!("there is no {name}"),
            _ => format!("{name} cannot be read: {error}"),
        })?;
        Self::parse(name, &text)
    }

    fn parse(name: String, text: &str) -> Result<Self, String> {
        let document: Value = serde_json::from_str(without_bom(text))
            .map_err(|error| format!("{name} is not valid JSON at line {}", error.line()))?;
        let auths = entries(&document["auths"]).filter_map(|(key, entry)| {
            let malformed = || format!("the entry for {key} in {name} is malformed");
            let source = inline(entry, malformed)?;
            Some((key, source))
        });
        let helpers = entries(&document["credHelpers"])
            .filter_map(|(key, helper)| Some((key, helper.as_str()?.to_owned())));
        let store = filled(&document["credsStore"]).map(str::to_owned);
        Ok(Self { auths: auths.collect(), helpers: helpers.collect(), store, name })
    }

    /// Adds the places that it has for a repository. Returns the key of an entry that ends the search.
    ///
    /// Docker asks the host's helper, else the store, and reads `auths` only without them. A store
    /// knows no paths, so an entry with one comes before it. The host's entry stands in for a store
    /// that gives nothing, as when a desktop's file is mounted into a container.
    fn offer(&self, name: &RegistryKey, sources: &mut Vec<DockerSource>) -> Option<&RegistryKey> {
        let helper = self.helpers.iter().find(|(key, _)| !key.has_path() && key.covers(name));
        if let Some((_, helper)) = helper.filter(|(_, helper)| !helper.is_empty()) {
            sources.push(DockerSource::Helper(helper.clone()));
            return None;
        }
        let covering = self.auths.iter().filter(|(key, _)| key.covers(name));
        let entry = covering.max_by_key(|(key, _)| key);
        // An empty name in `credHelpers` turns the store off for that host.
        if helper.is_none() && entry.is_none_or(|(key, _)| !key.has_path()) {
            sources.extend(self.store.clone().map(DockerSource::Helper));
        }
        let lacking = || format!("{} has no entry for {} that applies", self.name, name.host);
        sources.push(entry.map_or_else(|| DockerSource::Nothing(lacking()), |(_, it)| it.clone()));
        entry.map(|(key, _)| key)
    }
}

/// `None` for an entry that only marks a login which is kept in a store.
fn inline(entry: &Value, malformed: impl Fn() -> String) -> Option<DockerSource> {
    let field = |name: &str| filled(&entry[name]);
    let password = |(user, password): (&str, &str)| RegistryCredential::Password {
        user: user.to_owned(),
        password: password.into(),
    };
    let credential = if let Some(token) = field("registrytoken") {
        RegistryCredential::RegistryToken(token.into())
    } else if let Some(token) = field("identitytoken") {
        RegistryCredential::IdentityToken(token.into())
    } else if let Some(encoded) = field("auth") {
        let pair = BASE64_STANDARD_NO_PAD.decode(encoded.trim().trim_end_matches('=')).ok();
        let pair = pair.and_then(|pair| String::from_utf8(pair).ok()).unwrap_or_default();
        match pair.trim_end_matches(['\r', '\n']).split_once(':') {
            Some(pair) => password(pair),
            None => return Some(DockerSource::Nothing(malformed())),
        }
    } else {
        password(field("username").zip(field("password"))?)
    };
    Some(DockerSource::Inline(credential))
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The entries of a map by their keys. Of two spellings of one key, the plain one comes last.
fn entries(map: &Value) -> impl Iterator<Item = (RegistryKey, &Value)> {
    let mut all: Vec<_> = map.as_object().into_iter().flatten().collect();
    all.sort_by_key(|(written, _)| !written.contains("://"));
    all.into_iter().filter_map(|(written, entry)| Some((key(written)?, entry)))
}

/// A key may be written as a URL, with the API's version before its path.
fn key(written: &str) -> Option<RegistryKey> {
    let url = written.split_once("://").map(|(_, rest)| rest);
    let mut parts = url.unwrap_or(written).trim_end_matches('/').splitn(3, '/');
    match (parts.next()?, parts.next(), parts.next()) {
        (host, Some("v1" | "v2"), None) => RegistryKey::parse(host),
        (host, Some("v1" | "v2"), Some(path)) if url.is_some() => {
            RegistryKey::parse(&format!("{host}/{path}"))
        }
        _ => RegistryKey::parse(url.unwrap_or(written)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_in_every_spelling() {
        for (written, meant) in [
            ("https://index.docker.io/v1/", "docker.io"),
            ("https://index.docker.io/v1/access-token", "docker.io/access-token"),
            ("docker.io:443", "docker.io"),
            ("registry-1.docker.io/v2/", "docker.io"),
            ("GHCR.io:8443/acme/web/", "ghcr.io:8443/acme/web"),
            ("http://r.test/team-a", "r.test/team-a"),
            ("r.test/v2/team-a", "r.test/v2/team-a"),
        ] {
            assert_eq!(key(written).unwrap().to_string(), meant);
        }
    }
}
