//! The operator's `registries` and `allowedRegistries`.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::types::cloud_provider::CloudProvider;
use crate::domain::types::diagnostic::Problem;
use crate::versions::oci::{
    AllowedRegistries, CloudLogin, ExplicitLogin, HostSettings, LoginSource, ProxySetting,
    RegistryKey, SecretSetting, is_helper, proxy_url,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RegistryEntry {
    /// The account to log in as. It needs `passwordEnv` or `passwordFile`.
    username: Option<String>,
    /// The variable that holds the password or access token.
    password_env: Option<String>,
    /// The file that holds the password or access token. A final newline is dropped.
    password_file: Option<PathBuf>,
    /// The variable that holds a refresh token, which the registry trades for an access token.
    identity_token_env: Option<String>,
    /// The file that holds such a refresh token.
    identity_token_file: Option<PathBuf>,
    /// The variable that holds a bearer token, which is sent as it is.
    registry_token_env: Option<String>,
    /// The file that holds such a bearer token.
    registry_token_file: Option<PathBuf>,
    /// Logs in with the identity that imagebump has in this cloud, with no helper program. See
    /// docs/guides/cloud-registries.md.
    login: Option<CloudProvider>,
    /// A Docker credential helper on PATH. For `docker-credential-ecr-login`, write `ecr-login`.
    credential_helper: Option<String>,
    /// PEM certificates to trust beside the system's, for this registry and the hosts that it
    /// redirects to.
    ca_file: Option<PathBuf>,
    /// A client certificate in PEM. It needs `keyFile`.
    cert_file: Option<PathBuf>,
    /// The client certificate's key, in PEM and without a passphrase.
    key_file: Option<PathBuf>,
    /// The URL of an HTTP or SOCKS5 proxy for this registry and the hosts that it redirects to, or `none`. Default:
    /// the variables `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
    proxy: Option<String>,
    /// The variable that holds the proxy's URL. Use it if the URL contains a login.
    proxy_env: Option<String>,
    /// The most requests that the registry gets at once, from 1 to 255. imagebump sends fewer after
    /// a 429, a 503 or a broken connection. Default: 16 at first, rising to 64.
    concurrency: Option<NonZeroU8>,
}

/// Relative paths start at `folder`.
pub fn hosts(
    entries: &BTreeMap<String, RegistryEntry>,
    folder: &Path,
) -> Result<BTreeMap<RegistryKey, HostSettings>, Problem> {
    let mut hosts = BTreeMap::new();
    for (written, entry) in entries {
        let key = RegistryKey::parse(written).ok_or_else(|| {
            let remedy = "write `HOST`, `HOST:PORT` or `HOST/PATH`, without scheme or wildcard";
            Problem::new("a key of `registries` is not a host or a path on one", remedy)
        })?;
        let about = |problem: Problem| problem.about(format!("`registries.{written}`"));
        if hosts.insert(key, entry.settings(folder).map_err(about)?).is_some() {
            return Err(about(Problem::new(
                "another key means the same host and path",
                "keep one of them",
            )));
        }
    }
    Ok(hosts)
}

pub fn allowed(entries: &[String]) -> Result<Vec<AllowedRegistries>, Problem> {
    let parse = |(index, entry): (usize, &String)| {
        entry.parse().map_err(|why| {
            let remedy = "write it as `ghcr.io`, `ghcr.io/acme` or `*.example.com`";
            Problem::new(format!("`allowedRegistries[{index}]` {why}"), remedy)
        })
    };
    entries.iter().enumerate().map(parse).collect()
}

impl RegistryEntry {
    fn settings(&self, folder: &Path) -> Result<HostSettings, Problem> {
        let path = |file: &Option<PathBuf>| file.as_ref().map(|file| folder.join(file));
        let identity = path(&self.cert_file).zip(path(&self.key_file));
        if self.cert_file.is_some() != self.key_file.is_some() {
            let remedy = "give both; they may name the same file";
            return Err(Problem::new("`certFile` and `keyFile` go together", remedy));
        }
        Ok(HostSettings {
            login: self.login(folder)?,
            ca_file: path(&self.ca_file),
            identity,
            proxy: self.proxy()?,
            concurrency: self.concurrency,
        })
    }

    fn login(&self, folder: &Path) -> Result<Option<LoginSource>, Problem> {
        let secrets = |key: &str, variable: &Option<String>, file: &Option<PathBuf>| {
            let variable =
                variable.clone().map(|name| SecretSetting::Variable(format!("{key}Env"), name));
            let file =
                file.as_ref().map(|f| SecretSetting::File(format!("{key}File"), folder.join(f)));
            variable.into_iter().chain(file)
        };
        if self.username.is_some() != (self.password_env.is_some() || self.password_file.is_some())
        {
            let remedy = "give `username` with `passwordEnv` or `passwordFile`";
            return Err(Problem::new("half of the login is missing", remedy));
        }
        if self.credential_helper.as_deref().is_some_and(|name| !is_helper(name)) {
            let remedy = "give what follows `docker-credential-`, such as `ecr-login`";
            return Err(Problem::new("`credentialHelper` is not a helper's name", remedy));
        }
        let user = self.username.clone().unwrap_or_default();
        let passwords = secrets("password", &self.password_env, &self.password_file)
            .map(|password| ExplicitLogin::Password { user: user.clone(), password });
        let identity_tokens =
            secrets("identityToken", &self.identity_token_env, &self.identity_token_file)
                .map(ExplicitLogin::IdentityToken);
        let registry_tokens =
            secrets("registryToken", &self.registry_token_env, &self.registry_token_file)
                .map(ExplicitLogin::RegistryToken);
        let helper = self.credential_helper.as_deref().map(|name| {
            LoginSource::Helper(name.trim_start_matches("docker-credential-").to_owned())
        });
        let explicit = passwords.chain(identity_tokens).chain(registry_tokens);
        let cloud = self.login.map(|cloud| LoginSource::Cloud(Arc::new(CloudLogin::new(cloud))));
        let mut logins = explicit.map(LoginSource::Explicit).chain(helper).chain(cloud);
        match (logins.next(), logins.next()) {
            (login, None) => Ok(login),
            _ => Err(Problem::new("there is more than one login", "keep one of them")),
        }
    }

    fn proxy(&self) -> Result<Option<ProxySetting>, Problem> {
        let remedy = "write `proxy: none`, `http://HOST:PORT` or `socks5h://HOST:PORT`; put a URL \
                      that holds a login in a variable, and name that in `proxyEnv`";
        match (self.proxy.as_deref(), self.proxy_env.clone()) {
            (None, name) => Ok(name.map(|name| {
                ProxySetting::Secret(SecretSetting::Variable("proxyEnv".into(), name))
            })),
            (Some("none"), None) => Ok(Some(ProxySetting::Direct)),
            (Some(url), None) => proxy_url(url)
                .filter(|url| url.username().is_empty() && url.password().is_none())
                .map(|url| Some(ProxySetting::Url(url)))
                .ok_or_else(|| Problem::new("`proxy` is not a URL without a login", remedy)),
            _ => Err(Problem::new("there is more than one proxy", "keep `proxy` or `proxyEnv`")),
        }
    }
}
