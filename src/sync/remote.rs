//! The real environment of a run: a git remote with its cache, a forge and registries.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::environment::{Environment, SyncOptions};
use super::evidence::EvidenceFetcher;
use super::git_store::GitStore;
use super::inputs::{PassInputs, earlier};
use super::keyless::KeylessLookup;
use super::lookup::{Lookups, make_plan};
use super::memory::MemoryCache;
use super::pass::Pass;
use super::promotion::{FileOrigin, SourceBranches};
use super::remembered::RememberedRegistries;
use super::snapshot::Snapshot;
use crate::config::RepoConfig;
use crate::domain::catalog::{Catalog, Declarations};

use crate::domain::gates::Purpose;
use crate::domain::memory::Memory;
use crate::domain::plan::{Offered, Plan, PromotionSources};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::Refs;
use crate::forge;
use crate::forge::{Forge, ForgeCredential};
use crate::git::GitCache;
use crate::sys::disk_cache::{CacheFolder, DiskCache};
use crate::versions::oci::{ForgeToken, Registries};

pub struct RemoteEnvironment<'a> {
    pass: &'a Pass,
    repository: &'a RepoConfig,
    policy_repos: Vec<&'a Snapshot>,
    registries: Arc<Registries>,
    keyless: KeylessLookup,
    cache: GitCache,
    options: SyncOptions,
    /// Where to note what the pass depends on, if anywhere.
    pub inputs: Option<Mutex<PassInputs>>,
}

impl<'a> RemoteEnvironment<'a> {
    pub fn new(
        pass: &'a Pass,
        repository: &'a RepoConfig,
        policy_repos: Vec<&'a Snapshot>,
        registries: Arc<Registries>,
        cache: GitCache,
    ) -> Self {
        let named = repository.policy_repos.iter().map(|RepoConfig { key, branch, .. }| {
            format!("{key}@{}", branch.as_deref().unwrap_or_default())
        });
        let options = SyncOptions {
            home: repository.branch.clone(),
            former_authors: repository.former_authors.clone(),
            other_inputs: named.chain(pass.overrides.names()).collect(),
            has_cli_overrides: pass.overrides.names().next().is_some(),
            dry_run: pass.dry_run,
            lists_unmanaged: pass.lists_unmanaged,
            has_dashboard: repository.operator.has_dashboard(None),
        };
        let keyless = KeylessLookup::serving(pass.http.clone(), repository);
        Self { pass, repository, keyless, policy_repos, registries, cache, options, inputs: None }
    }
}

#[async_trait(?Send)]
impl Environment for RemoteEnvironment<'_> {
    type Files = Snapshot;

    fn options(&self) -> &SyncOptions {
        &self.options
    }

    fn git(&self) -> &dyn GitStore {
        &self.cache
    }

    async fn connect(&self) -> Result<Option<Box<dyn Forge>>, Diagnostic> {
        let Some((address, token)) = self.repository.credentials()? else { return Ok(None) };
        let forge = forge::connect(&self.pass.http, address, token).await;
        let forge = forge.map_err(|problem| problem.general(Code::Forge))?;
        self.cache.sign_through(forge.signer());
        Ok(Some(forge))
    }

    async fn prefetch(&self, home_commit: &str, refs: &Refs) -> Result<(), Problem> {
        self.cache.prefetch(home_commit, refs).await
    }

    async fn read_files(&self, branch: &str, commit: &str) -> Result<Snapshot, Problem> {
        let RepoConfig { url, key, .. } = self.repository;
        Snapshot::of_commit(&self.cache, (branch, commit), url, key).await
    }

    fn read_declarations(
        &self,
        home: &Snapshot,
        other: Option<&Snapshot>,
    ) -> Result<Rc<Declarations>, Diagnostic> {
        let mut declared = home.declarations_on(
            other.unwrap_or(home),
            &self.policy_repos,
            &self.pass.overrides,
            &self.repository.operator,
        )?;
        if other.is_none() {
            declared.objects.excuse(&self.repository.tenants);
        }
        if let Some(mut inputs) = self.inputs.as_ref().map(Mutex::lock) {
            inputs.expires = earlier(inputs.expires, declared.settings.rules_change);
        }
        Ok(declared.into())
    }

    async fn plan(
        &self,
        catalog: Catalog,
        sources: &PromotionSources,
        files: &Snapshot,
        offered: &Offered,
        (refs, forge): (&Refs, Option<&dyn Forge>),
        memory: &Mutex<Memory>,
    ) -> Rc<Plan> {
        let home = self.options.home.as_deref().or(refs.default.as_deref()).unwrap_or_default();
        // GitHub tells an App nothing of packages.
        let forge_token = match self.repository.credentials() {
            Ok(Some((address, ForgeCredential::Token(secret)))) => {
                Some(ForgeToken { api: address.api.clone(), secret: secret.clone() })
            }
            _ => None,
        };
        let branches = SourceBranches { cache: &self.cache, refs, forge, forge_token, home };
        let fresh =
            (offered.purpose == Purpose::Merge).then(|| self.registries.without_cached_answers());
        let registries = match &fresh {
            Some(fresh) => RememberedRegistries::new(fresh, memory).distrustful(),
            None => RememberedRegistries::new(&self.registries, memory),
        };
        if let Some(inputs) = &self.inputs {
            inputs.lock().dashboard = memory.lock().dashboard;
        }
        let lookups =
            Lookups { registries: registries.noting(self.inputs.as_ref()), keyless: &self.keyless };
        let (origin, progress) = (FileOrigin::Remote(&branches), &self.pass.progress);
        make_plan(catalog, sources, &files.tree, origin, lookups, offered, progress).await.into()
    }

    fn evidence<'e>(&'e self, memory: &'e Mutex<Memory>) -> Option<EvidenceFetcher<'e>> {
        Some(EvidenceFetcher {
            http: &self.pass.http,
            registries: RememberedRegistries::new(&self.registries, memory),
            repository: self.repository,
            keyless: &self.keyless,
            cache_dir: self.pass.cache_dir.as_deref(),
        })
    }

    fn memory_cache(&self) -> MemoryCache {
        MemoryCache::new(self.pass.cache_dir.as_deref(), ["remote", &self.repository.url])
    }

    fn settled_checks(&self) -> Option<DiskCache> {
        let is_watched = self.pass.reads_all_checks(self.repository);
        is_watched.then(|| DiskCache::new(self.pass.cache_dir.as_deref(), CacheFolder::Waits))
    }

    fn forget_tags(&mut self) {
        self.registries = self.registries.without_cached_answers().into();
    }

    async fn recover(&mut self, failures: &[&Problem]) -> Result<bool, Problem> {
        self.cache.recover(failures).await
    }
}
