//! Fetches the attestations that a forge keeps for a digest. Nothing here is believed: the
//! signature gate checks it.

use std::sync::Arc;

use async_trait::async_trait;

use super::api::Api;
use super::{FORGES, ForgeAddress, ForgeProvider};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::registry::{Signatures, SignedStatement};
use crate::sys::http::Http;
use crate::sys::secret::Tokens;

/// How one kind of forge attests to what its CI has built.
#[async_trait]
pub trait AttestationSource: Sync {
    /// The trusted root, in JSON, of the Sigstore instance that it runs for private repositories.
    fn trusted_root(&self) -> &'static str;

    /// Adds the bundles of the project's provenance for a digest. Both names must be safe in a URL.
    async fn fetch(
        &self,
        (http, api): (&Http, &Api),
        project: &str,
        digest: &str,
        bundles: &mut Vec<Vec<u8>>,
    ) -> Result<(), Problem>;
}

/// The kinds of forge that keep attestations.
pub fn attesting_forges() -> impl Iterator<Item = &'static dyn ForgeProvider> {
    FORGES.iter().copied().filter(|forge| forge.attestations().is_some())
}

/// The trusted roots of the forges' own Sigstore instances.
pub fn forge_trusted_roots() -> impl Iterator<Item = &'static str> {
    FORGES.iter().filter_map(|forge| Some(forge.attestations()?.trusted_root()))
}

/// Without tokens, only a public repository's are found. A forge that keeps none has none.
pub async fn attestations(
    http: &Http,
    address: &ForgeAddress,
    tokens: Option<Arc<dyn Tokens>>,
    digest: &str,
) -> Signatures {
    let mut bundles = Vec::new();
    let fetch = async {
        let Some(source) = address.provider.attestations() else { return Ok(()) };
        let api = Api::without_retries(http, address, tokens)?.with_retries(http);
        source.fetch((http, &api), &address.project, digest, &mut bundles).await
    };
    let problem = fetch.await.err();
    Signatures { found: bundles.into_iter().map(SignedStatement::of_bundle).collect(), problem }
}
