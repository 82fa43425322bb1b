//! Finds a registry's credentials where Docker keeps them.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use super::credential::RegistryCredential;
use super::helper;
use crate::domain::types::image::host_key;
use crate::domain::types::text::without_bom;

/// The credential for `host`, or why there is none.
pub async fn find(host: &str, helper_timeout: Duration) -> Result<RegistryCredential, String> {
    match read(host)? {
        Configured::Inline(credential) => Ok(credential),
        Configured::Helper(name) => helper::ask(&name, host, helper_timeout).await,
    }
}

enum Configured {
    Inline(RegistryCredential),
    Helper(String),
}

fn config_path() -> Option<PathBuf> {
    let named = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(named.or_else(|| Some(env::home_dir()?.join(".docker")))?.join("config.json"))
}

fn read(host: &str) -> Result<Configured, String> {
    let path = config_path().ok_or("neither DOCKER_CONFIG nor HOME is set")?;
    let file = path.display();
    let text = fs::read_to_string(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => format!("there is no {file}"),
        _ => format!("{file} cannot be read: {error}"),
    })?;
    let config: Value = serde_json::from_str(without_bom(&text))
        .map_err(|error| format!("{file} is not valid JSON at line {}", error.line()))?;
    if let Some(name) = entry_for(&config["credHelpers"], host).and_then(filled) {
        return Ok(Configured::Helper(name.to_owned()));
    }
    let entry = entry_for(&config["auths"], host).unwrap_or(&Value::Null);
    let field = |name: &str| filled(&entry[name]);
    let password = |(user, password): (&str, &str)| RegistryCredential::Password {
        user: user.to_owned(),
        password: password.into(),
    };
    let inline = if let Some(token) = field("registrytoken") {
        Some(RegistryCredential::RegistryToken(token.into()))
    } else if let Some(token) = field("identitytoken") {
        Some(RegistryCredential::IdentityToken(token.into()))
    } else if let Some(encoded) = field("auth") {
        let pair = BASE64_STANDARD_NO_PAD.decode(encoded.trim().trim_end_matches('=')).ok();
        let pair = pair.and_then(|pair| String::from_utf8(pair).ok()).unwrap_or_default();
        let malformed = || format!("the entry for {host} in {file} is malformed");
        Some(password(pair.trim_end_matches(['\r', '\n']).split_once(':').ok_or_else(malformed)?))
    } else {
        field("username").zip(field("password")).map(password)
    };
    let store = || filled(&config["credsStore"]).map(|name| Configured::Helper(name.to_owned()));
    let found = inline.map(Configured::Inline).or_else(store);
    found.ok_or_else(|| format!("{file} has no entry for {host}"))
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The host's entry in a map, however its key is spelt.
fn entry_for<'a>(map: &'a Value, host: &str) -> Option<&'a Value> {
    let names_host = |key: &str| {
        let key = key
            .split_once("://")
            .map_or(key.trim_end_matches('/'), |(_, rest)| rest.split('/').next().unwrap_or(rest));
        host_key(key).is_some_and(|key| key == host)
    };
    map.get(host).or_else(|| Some(map.as_object()?.iter().find(|(key, _)| names_host(key))?.1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::types::image::DOCKER_HUB;

    #[test]
    fn an_entry_is_found_under_every_spelling_of_its_host() {
        for key in ["https://index.docker.io/v1/", "docker.io:443", "registry-1.docker.io"] {
            let auths = json!({ key: "x", "ghcr.io": "y" });
            assert_eq!(entry_for(&auths, DOCKER_HUB), Some(&json!("x")));
            for other in ["ghcr.io:8443", "ghcr.io.test", "x.ghcr.io"] {
                assert_eq!(entry_for(&auths, other), None);
            }
        }
    }
}
