//! The operator's settings for a registry or a path in it. They name secrets, which each pass reads anew.

use std::fs;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use secrecy::ExposeSecret;
use url::Url;

use super::login::{LoginSource, SecretSetting};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::without_bom;
use crate::sys::http::{ConnectionSettings, Proxy, TlsSettings, certificates, client_identity};

#[derive(Clone, Debug, Default)]
pub struct HostSettings {
    pub login: Option<LoginSource>,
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

    /// Whether it sets anything but a login.
    pub(super) fn shapes_connection(&self) -> bool {
        self.has_tls() || self.proxy.is_some() || self.concurrency.is_some()
    }

    /// These settings, with those of a longer path in their place where that has any.
    pub(super) fn overlaid(self, longer: Self) -> Self {
        Self {
            login: longer.login.or(self.login),
            ca_file: longer.ca_file.or(self.ca_file),
            identity: longer.identity.or(self.identity),
            proxy: longer.proxy.or(self.proxy),
            concurrency: longer.concurrency.or(self.concurrency),
        }
    }

    pub(super) fn connection(&self) -> Result<ConnectionSettings, Problem> {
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
        Ok(ConnectionSettings { tls: self.tls()?, proxy })
    }

    fn tls(&self) -> Result<TlsSettings, Problem> {
        let mut tls = TlsSettings::default();
        if let Some(path) = &self.ca_file {
            tls.roots = certificates(&pem("caFile", path)?).ok_or_else(|| {
                let cause = format!("{} holds no certificate", path.display());
                Problem::new(cause, "give the CA's certificate as PEM, with `BEGIN CERTIFICATE`")
            })?;
        }
        if let Some((cert, key)) = &self.identity {
            let identity = client_identity(&pem("certFile", cert)?, &pem("keyFile", key)?);
            tls.identity = Some(identity.ok_or_else(|| {
                let (cert, key) = (cert.display(), key.display());
                let remedy = "give a certificate and its key as PEM, the key without a passphrase";
                Problem::new(format!("{cert} and {key} are no certificate and key"), remedy)
            })?);
        }
        Ok(tls)
    }
}

pub fn proxy_url(text: &str) -> Option<Url> {
    let is_known = |url: &Url| matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h");
    Url::parse(text).ok().filter(|url| is_known(url) && url.has_host())
}

fn pem(key: &str, path: &Path) -> Result<Vec<u8>, Problem> {
    let bytes = fs::read(path).map_err(|error| {
        let cause = format!("what `{key}` names cannot be read: {error}");
        Problem::new(cause, "give the path of a PEM file, from the settings file's folder")
    })?;
    Ok(without_bom(&String::from_utf8_lossy(&bytes)).into())
}
