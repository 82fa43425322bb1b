//! The operator's settings for one registry. They name secrets, which each pass reads anew.

use std::fs;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use reqwest::{Certificate, Identity};
use secrecy::ExposeSecret;
use url::Url;

use super::login::{LoginSource, SecretSetting};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::without_bom;
use crate::sys::http::{ConnectionSettings, Proxy};

#[derive(Clone, Debug, Default)]
pub struct HostSettings {
    pub login: LoginSource,
    pub ca_file: Option<PathBuf>,
    /// The certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub proxy: Option<ProxySetting>,
    pub concurrency: Option<NonZeroU8>,
}

#[derive(Clone, Debug)]
pub enum ProxySetting {
    Direct,
    Url(Url),
    /// A URL that holds a login.
    Secret(SecretSetting),
}

impl HostSettings {
    pub(super) fn has_tls(&self) -> bool {
        self.ca_file.is_some() || self.identity.is_some()
    }

    pub(super) fn connection(&self) -> Result<ConnectionSettings, Problem> {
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
        Ok(ConnectionSettings { roots, identity, proxy })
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
