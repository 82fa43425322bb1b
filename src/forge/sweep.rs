//! Asks a forge in bulk what has happened in many repositories.

use async_trait::async_trait;
use jiff::Timestamp;

use super::api::Api;
use super::credential::ForgeCredential;
use super::{EVERY_REPOSITORY, ForgeAddress};
use crate::domain::types::git::Refs;
use crate::sys::disk_cache::DiskCache;
use crate::sys::http::Http;

/// What to look at in one repository, besides its default branch and the bot's refs.
pub struct SweepQuery {
    pub project: String,
    pub branches: Vec<String>,
    pub dashboard: Option<u64>,
}

pub struct RepoActivity {
    /// It differs once one of the bot's pull requests, or its dashboard, has changed.
    pub stamp: String,
    /// When that last happened, as far as is known.
    pub changed: Option<Timestamp>,
    pub pushes: PushEvidence,
}

/// What a sweep shows of a repository's refs.
pub enum PushEvidence {
    /// At least those that were asked for.
    Refs(Refs),
    /// The forge would have noted a push after this time, unless it lost the note.
    NoneAfter(Timestamp),
    Unknown,
}

/// How one kind of forge is swept.
#[async_trait]
pub trait Sweeper: Sync {
    /// An answer for each query, in order. `None` is a repository that the sweep has missed.
    async fn sweep(
        &self,
        api: &Api,
        queries: &[SweepQuery],
        cache: &DiskCache,
    ) -> Vec<Option<RepoActivity>>;
}

/// The repositories with one key can be swept together. `None` where the forge has no sweep.
pub fn sweep_key(
    http: &Http,
    address: &ForgeAddress,
    credential: &ForgeCredential,
) -> Option<String> {
    address.provider.sweeper()?;
    Some(format!("{} {}", address.api, credential.tokens(http).quota_owner()))
}

/// `address` and `credential` are those of any of the repositories. A failure is not tried again,
/// since the passes that follow it do that.
pub async fn sweep(
    http: &Http,
    (address, credential): (&ForgeAddress, &ForgeCredential),
    queries: &[SweepQuery],
    cache: &DiskCache,
) -> Vec<Option<RepoActivity>> {
    let credential = credential.for_sweeping(&format!("{}/{EVERY_REPOSITORY}", address.owner()));
    let api = Api::without_retries(http, address, Some(credential.tokens(http)));
    match address.provider.sweeper().zip(api.ok()) {
        Some((sweeper, api)) => sweeper.sweep(&api, queries, cache).await,
        None => Vec::new(),
    }
}
