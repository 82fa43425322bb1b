//! The operator's settings for one registry. They name secrets, which each pass reads anew.

use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::{env, fs};

use reqwest::{Certificate, Identity};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::login::{RegistryCredential, Source};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::without_bom;
use crate::sys::http::{Custom, Proxy};

#[derive(Clone, Debug, Default)]
pub struct HostSettings {
    pub login: Option<LoginSetting>,
    pub ca_file: Option<PathBuf>,
    /// The certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub proxy: Option<ProxySetting>,
    pub concurrency: Option<NonZeroU8>,
}

#[derive(Clone, Debug)]
pub enum LoginSetting {
    Password { user: String, password: SecretSetting },
    IdentityToken(SecretSetting),
    RegistryToken(SecretSetting),
    Helper(String),
}

#[derive(Clone, Debug)]
pub enum ProxySetting {
    Direct,
    Url(Url),
    /// A URL that holds a login.
    Secret(SecretSetting),
}

/// Where a secret is kept, and the key that says so.
#[derive(Clone, Debug)]
pub enum SecretSetting {
    Variable(String, String),
    File(String, PathBuf),
}

impl SecretSetting {
    /// People paste the secret itself in place of its name or path, so neither is repeated.
    fn read(&self) -> Result<SecretString, Problem> {
        let (key, text) = match self {
            Self::Variable(key, name) => (key, env::var(name).map_err(|_| "is not set".to_owned())),
            Self::File(key, path) => {
                (key, fs::read_to_string(path).map_err(|error| format!("cannot be read: {error}")))
            }
        };
        let secret =
            text.and_then(|text| match without_bom(&text).trim_end_matches(['\r', '\n']) {
                "" => Err("is empty".to_owned()),
                secret => Ok(secret.into()),
            });
        secret.map_err(|why| {
            Problem::new(format!("what `{key}` names {why}"), "put the secret there, as UTF-8")
        })
    }
}

impl HostSettings {
    pub(super) fn has_tls(&self) -> bool {
        self.ca_file.is_some() || self.identity.is_some()
    }

    pub(super) fn source(&self) -> Result<Source, Problem> {
        Ok(Source::Given(match &self.login {
            None => return Ok(Source::Docker),
            Some(LoginSetting::Helper(name)) => return Ok(Source::Helper(name.clone())),
            Some(LoginSetting::Password { user, password }) => {
                RegistryCredential::Password { user: user.clone(), password: password.read()? }
            }
            Some(LoginSetting::IdentityToken(token)) => {
                RegistryCredential::IdentityToken(token.read()?)
            }
            Some(LoginSetting::RegistryToken(token)) => {
                RegistryCredential::RegistryToken(token.read()?)
            }
        }))
    }

    pub(super) fn connection(&self) -> Result<Custom, Problem> {
        let roots = self.ca_file.as_deref().map(roots).transpose()?.unwrap_or_default();
        let identity = self.identity.as_ref().map(|(cert, key)| identity(cert, key)).transpose()?;
        let proxy = match &self.proxy {
            None => Proxy::FromEnvironment,
            Some(ProxySetting::Direct) => Proxy::Direct,
            Some(ProxySetting::Url(url)) => Proxy::Through(url.clone()),
            Some(ProxySetting::Secret(secret)) => {
                Proxy::Through(proxy_url(secret.read()?.expose_secret()).ok_or_else(|| {
                    let cause = "what `proxyEnv` names is not a proxy's URL";
                    Problem::new(cause, "write it as `http://USER:PASSWORD@HOST:PORT`")
                })?)
            }
        };
        Ok(Custom { roots, identity, proxy })
    }
}

pub fn proxy_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn pem(key: &str, path: &Path) -> Result<Vec<u8>, Problem> {
    let bytes = fs::read(path).map_err(|error| {
        let cause = format!("what `{key}` names cannot be read: {error}");
        Problem::new(cause, "give the path of a PEM file, from the settings file's folder")
    })?;
    Ok(without_bom(&String::from_utf8_lossy(&bytes)).into())
}

fn roots(path: &Path) -> Result<Vec<Certificate>, Problem> {
    let roots = Certificate::from_pem_bundle(&pem("caFile", path)?).ok();
    roots.filter(|roots| !roots.is_empty()).ok_or_else(|| {
        let cause = format!("{} holds no certificate", path.display());
        Problem::new(cause, "give the CA's certificate as PEM, with `BEGIN CERTIFICATE`")
    })
}

fn identity(cert: &Path, key: &Path) -> Result<Identity, Problem> {
    let both = [pem("certFile", cert)?, pem("keyFile", key)?].join(&b'\n');
    Identity::from_pem(&both).map_err(|_| {
        let cause = format!("{} and {} are no certificate and key", cert.display(), key.display());
        Problem::new(cause, "give both as PEM, the key without a passphrase")
    })
}
