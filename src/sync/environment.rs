//! All that one repository's run asks of the world around it.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::evidence::EvidenceFetcher;
use super::git_store::GitStore;
use super::memory::MemoryCache;
use crate::domain::catalog::{Catalog, Declarations};
use crate::domain::memory::Memory;
use crate::domain::plan::{Offered, Plan, PromotionSources};
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::git::Refs;
use crate::domain::types::tree::Tree;
use crate::forge::Forge;
use crate::sys::disk_cache::DiskCache;

/// What the operator's settings and the command line say about one repository's run.
#[derive(Default)]
pub struct SyncOptions {
    /// The branch that holds the Flux objects, if it is not the default one.
    pub home: Option<String>,
    pub former_authors: Vec<String>,
    /// The names of the policy repositories and variables that its objects are read with.
    pub other_inputs: BTreeSet<String>,
    /// Whether some of those come from the command line.
    pub has_cli_overrides: bool,
    pub dry_run: bool,
    /// The report also gets the images and charts that nothing manages.
    pub lists_unmanaged: bool,
    /// The operator wants a dashboard, which counts while the repository's settings cannot be read.
    pub has_dashboard: bool,
}

/// A repository's git server, its forge and the registries. The model test has all three in memory.
///
/// Declarations and plans come in an `Rc`, so that an environment may remember them.
#[async_trait(?Send)]
pub trait Environment {
    /// The files of one commit.
    type Files: Borrow<Tree>;

    fn options(&self) -> &SyncOptions;

    fn git(&self) -> &dyn GitStore;

    /// Connects to the forge. Plain git has none.
    async fn connect(&self) -> Result<Option<Box<dyn Forge>>, Diagnostic>;

    /// Fetches the home branch's commit together with the bot's branches, to save round trips.
    async fn prefetch(&self, home_commit: &str, refs: &Refs) -> Result<(), Problem>;

    async fn read_files(&self, branch: &str, commit: &str) -> Result<Self::Files, Problem>;

    /// Reads the objects of `other`, or else of the home branch, under the home branch's settings.
    fn read_declarations(
        &self,
        home: &Self::Files,
        other: Option<&Self::Files>,
    ) -> Result<Rc<Declarations>, Diagnostic>;

    /// Plans one base. A plan for a merge uses no earlier answer of a registry.
    async fn plan(
        &self,
        catalog: Catalog,
        sources: &PromotionSources,
        files: &Self::Files,
        offered: &Offered,
        remote: (&Refs, Option<&dyn Forge>),
        memory: &Mutex<Memory>,
    ) -> Rc<Plan>;

    /// Gives the source of release notes and the like. Without one, pull requests have none.
    fn evidence<'a>(&'a self, _memory: &'a Mutex<Memory>) -> Option<EvidenceFetcher<'a>> {
        None
    }

    /// Where the memory goes if the remote refuses it. Without one it is lost then.
    fn memory_cache(&self) -> MemoryCache {
        MemoryCache::default()
    }

    /// Where commits with no failed check are noted, if the checks of every pull request are to be read.
    fn settled_checks(&self) -> Option<DiskCache> {
        None
    }

    /// Makes later plans ask the registries again.
    fn forget_tags(&mut self);

    /// Does what may cure these failures of git, if anything, and says whether to try again.
    async fn recover(&mut self, failures: &[&Problem]) -> Result<bool, Problem>;
}
