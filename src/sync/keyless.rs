//! Fetches keyless signatures and provenance, and has them checked against the operator's roots.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::config::{KeylessSettings, RepoConfig};
use crate::domain::gates::signature::Certificates;
use crate::domain::types::image::Image;
use crate::domain::types::registry::StatementScope;
use crate::forge::{ForgeAddress, ForgeCredential, attestations};
use crate::sys::http::Http;
use crate::versions::oci::Registries;

pub struct KeylessLookup {
    http: Http,
    settings: KeylessSettings,
    /// The one that is served. A folder has none.
    repository: Option<RepoConfig>,
    /// By project, so that an App mints one token for each.
    credentials: Mutex<BTreeMap<String, ForgeCredential>>,
}

impl KeylessLookup {
    pub fn new(http: Http, settings: KeylessSettings) -> Self {
        Self { http, settings, repository: None, credentials: Mutex::default() }
    }

    pub fn serving(http: Http, repository: &RepoConfig) -> Self {
        Self { repository: Some(repository.clone()), ..Self::new(http, repository.keyless.clone()) }
    }

    pub(super) async fn in_registry(
        &self,
        registries: &Registries,
        image: &Image,
        digest: &str,
    ) -> Certificates {
        let found =
            registries.signatures(image, digest, StatementScope::SignaturesAndProvenance).await;
        self.settings.roots().certify(found, digest)
    }

    /// `repository` is `HOST/OWNER/NAME`. `None` if the operator names no API for that host: a
    /// repository's settings can never make the bot call a host.
    pub(super) async fn at_forge(&self, repository: &str, digest: &str) -> Option<Certificates> {
        let (host, project) = repository.split_once('/')?;
        let (address, credential) = match self.settings.api(host, project) {
            Some((address, Ok(credential))) => (address, credential),
            Some((_, Err(problem))) => {
                return Some(Certificates { verdicts: Vec::new(), problem: Some(problem) });
            }
            None => self.served_api(host, project)?,
        };
        let tokens = credential.map(|credential| credential.tokens(&self.http));
        let found = attestations(&self.http, &address, tokens, digest).await;
        Some(self.settings.roots().certify(found, digest))
    }

    /// The served repository's login goes to its own forge only.
    fn served_api(
        &self,
        host: &str,
        project: &str,
    ) -> Option<(ForgeAddress, Option<ForgeCredential>)> {
        let served = self.repository.as_ref()?;
        let path: Vec<_> = project.split('/').map(str::to_owned).collect();
        let address = served.source_forge(host)?.address(&path)?;
        let own = served.credentials().ok().flatten().filter(|(own, _)| own.api == address.api);
        let credential = own.map(|(own, credential)| {
            // An App is installed for one owner. Any of its tokens reads what others make public.
            let make = || match own.owner().eq_ignore_ascii_case(address.owner()) {
                true => credential.for_attestations(&address.project),
                false => credential.clone(),
            };
            self.credentials.lock().entry(address.project.clone()).or_insert_with(make).clone()
        });
        Some((address, credential))
    }
}
