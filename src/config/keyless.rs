//! The operator's `trustedRoot` and `attestationApis`: what keyless signatures are checked against,
//! and where attestations may be asked for. A repository has no say in either.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Deserialize;
use sigstore_verify::trust_root::SIGSTORE_PRODUCTION_TRUSTED_ROOT;

use super::address::RepoLocation;
use super::secrets::SecretSources;
use super::{ForgeName, RepoEntry};
use crate::domain::gates::signature::TrustedRoots;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::is_host;
use crate::domain::types::text::without_bom;
use crate::forge::{ForgeAddress, ForgeCredential, attesting_forges, forge_trusted_roots};
use crate::sys::folder::read_settings;

/// Sigstore's public instance, and the forges' own.
static EMBEDDED: LazyLock<TrustedRoots> = LazyLock::new(|| {
    let all: String = forge_trusted_roots().chain([SIGSTORE_PRODUCTION_TRUSTED_ROOT]).collect();
    TrustedRoots::parse(&all).unwrap_or_default()
});

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AttestationApiEntry {
    /// The API, unless it is at the usual address.
    api_url: Option<String>,
    /// The variable that holds the token. Without a token, only public repositories can be read.
    token_env: Option<String>,
    /// The file that holds the token.
    token_file: Option<PathBuf>,
}

/// The login for an API, if it has one. A missing token fails only the lookups that need it.
type ApiLogin = Result<Option<ForgeCredential>, Problem>;

#[derive(Clone, Default)]
pub struct KeylessSettings {
    /// `None` for the embedded ones.
    roots: Option<Arc<TrustedRoots>>,
    /// By host. Each address still lacks its project.
    apis: Arc<BTreeMap<String, (ForgeAddress, ApiLogin)>>,
}

impl KeylessSettings {
    pub(super) fn new(
        root: Option<&Path>,
        entries: &BTreeMap<String, Option<AttestationApiEntry>>,
        sources: &SecretSources,
    ) -> Result<Self, Problem> {
        let mut apis = BTreeMap::new();
        for (host, entry) in entries {
            if !is_host(host) {
                let remedy = "write it as `github.com`, without scheme or path";
                return Err(Problem::new("a key of `attestationApis` is not a host", remedy));
            }
            let api = entry.as_ref().unwrap_or(&AttestationApiEntry::default()).read(host, sources);
            let api = api.map_err(|problem| problem.about(format!("`attestationApis.{host}`")))?;
            apis.insert(host.to_lowercase(), api);
        }
        Ok(Self { roots: root.map(read_roots).transpose()?.map(Arc::new), apis: apis.into() })
    }

    pub fn roots(&self) -> &TrustedRoots {
        self.roots.as_deref().unwrap_or_else(|| &EMBEDDED)
    }

    /// Where `attestationApis` has a project of this host asked about, and with which login.
    pub fn api(&self, host: &str, project: &str) -> Option<(ForgeAddress, ApiLogin)> {
        let (address, credential) = self.apis.get(host)?.clone();
        Some((ForgeAddress { project: project.to_owned(), ..address }, credential))
    }
}

impl AttestationApiEntry {
    fn read(
        &self,
        host: &str,
        sources: &SecretSources,
    ) -> Result<(ForgeAddress, ApiLogin), Problem> {
        let forge = attesting_forges().next().map(ForgeName::Forge);
        let entry = RepoEntry { forge, api_url: self.api_url.clone(), ..RepoEntry::default() };
        let location =
            RepoLocation::at(&format!("https://{host}/owner/name"), &entry, sources.folder);
        let address = location.ok().and_then(|location| location.forge).ok_or_else(|| {
            Problem::new(
                "`apiUrl` is not an HTTP URL without a login",
                "write it as `https://HOST/…`",
            )
        })?;
        let token = sources.named("token", &self.token_env, &self.token_file);
        let token = token.map_err(|problem| problem.about(format!("`attestationApis.{host}`")));
        Ok((address, token.map(|token| token.map(ForgeCredential::Token))))
    }
}

fn read_roots(path: &Path) -> Result<TrustedRoots, Problem> {
    let bytes = read_settings(path).map_err(|error| format!("cannot be read: {error}"));
    let roots =
        bytes.and_then(|all| TrustedRoots::parse(without_bom(&String::from_utf8_lossy(&all))));
    roots.map_err(|why| {
        let remedy = "give the file that `gh attestation trusted-root` or `cosign trusted-root create` writes";
        Problem::new(format!("the trusted root `{}` {why}", path.display()), remedy)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_embedded_root_is_usable() {
        for root in forge_trusted_roots().chain([SIGSTORE_PRODUCTION_TRUSTED_ROOT]) {
            assert_eq!(TrustedRoots::parse(root).err(), None);
        }
    }
}
