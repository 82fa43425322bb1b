//! What the repositories of one pass share: connections, and what the registries answer.

use std::path::PathBuf;
use std::sync::Arc;

use indicatif::ProgressBar;

use super::concurrency::RepoLimiter;
use super::snapshot::CliOverrides;
use crate::config::RepoConfig;
use crate::sys::http::Http;
use crate::versions::oci::{Registries, Routes};

/// Clones share everything.
#[derive(Clone)]
pub struct Pass {
    pub http: Http,
    pub registries: Arc<Registries>,
    /// `None` keeps nothing between passes.
    pub cache_dir: Option<PathBuf>,
    pub overrides: Arc<CliOverrides>,
    pub dry_run: bool,
    pub lists_unmanaged: bool,
    /// The forges tell this process of pushes.
    pub has_webhooks: bool,
    pub has_status_page: bool,
    pub progress: ProgressBar,
    pub limiter: RepoLimiter,
}

impl Pass {
    /// Whether anyone is told of a failed check on a pull request that waits for a person.
    pub(super) fn reads_all_checks(&self, repository: &RepoConfig) -> bool {
        self.has_status_page || !repository.chats.is_empty()
    }

    /// Makes a pass that writes, shows no progress and takes nothing from the command line.
    pub fn new(routes: Routes, cache_dir: Option<PathBuf>, limiter: RepoLimiter) -> Self {
        let http = Http::new(routes.retries);
        http.retries().rate_limits().keep_in(cache_dir.as_deref());
        let registries = Registries::new(http.clone(), routes).with_cache(cache_dir.clone()).into();
        let (overrides, progress) = (Arc::default(), ProgressBar::hidden());
        Self {
            http,
            registries,
            cache_dir,
            overrides,
            dry_run: false,
            lists_unmanaged: false,
            has_webhooks: false,
            has_status_page: false,
            progress,
            limiter,
        }
    }
}
