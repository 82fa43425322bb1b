//! The folder that a command works on: reading it, and planning for it.

use std::env;

use crate::cli::args::{Common, Folder, Supplies};
use crate::cli::cache_dir;
use crate::cli::console::Console;
use crate::config::OperatorSettings;
use crate::domain::catalog::{AutomationView, Catalog, Declarations, Inventory};
use crate::domain::plan::{DeployedValues, Plan};
use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::tree::Tree;
use crate::sync::{
    CliOverrides, FileOrigin, FolderMemory, KeylessLookup, Lookups, RememberedRegistries, Snapshot,
    make_plan,
};
use crate::sys::http::Http;
use crate::versions::oci::Registries;

pub struct Opened {
    pub tree: Tree,
    pub declared: Declarations,
    policy_repos: Vec<Snapshot>,
}

impl Opened {
    /// The text of a file that a diagnostic names.
    pub fn source(&self, file: &str) -> Option<&str> {
        self.tree.text(file).or_else(|| {
            self.policy_repos.iter().find_map(|policy_repo| policy_repo.text_of_labelled_file(file))
        })
    }
}

/// The registries and forges that a command may ask.
pub struct Services {
    pub registries: Registries,
    keyless: KeylessLookup,
}

impl Folder {
    pub fn services(&self, common: &Common) -> Result<Services, Diagnostic> {
        let settings = self.operator_settings()?.with_trusted_root(common.trusted_root.as_deref());
        let mut routes = settings.routes(&common.mirror, &common.insecure_registry)?;
        let whole = self.dir.canonicalize().unwrap_or_default();
        let name = whole.file_name().unwrap_or_default().to_string_lossy();
        routes.allowed.iter_mut().flatten().for_each(|entry| *entry = entry.for_repository(&name));
        let keyless = settings.keyless(|name| env::var(name).ok())?;
        Ok(Services {
            keyless: KeylessLookup::new(Http::new(routes.retries), keyless),
            registries: Registries::new(Http::default(), routes).with_cache(cache_dir(common)),
        })
    }

    pub fn operator_settings(&self) -> Result<OperatorSettings, Diagnostic> {
        Ok(self.config.as_deref().map(OperatorSettings::load).transpose()?.unwrap_or_default())
    }

    pub async fn memory(&self, common: &Common) -> Result<FolderMemory, Diagnostic> {
        FolderMemory::read(&self.dir, cache_dir(common).as_deref()).await
    }

    /// Its files, and what the command line adds to them.
    pub async fn read(&self) -> Result<(Snapshot, CliOverrides), Diagnostic> {
        let extras = self.supplies.read().await?;
        let snapshot = Snapshot::of_folder(&self.dir).await;
        Ok((snapshot.map_err(|problem| problem.general(Code::Settings))?, extras))
    }

    /// With the automations of every base.
    pub async fn open(&self) -> Result<(Opened, Catalog), Diagnostic> {
        self.open_as(|_| AutomationView::Folder).await
    }

    pub async fn open_as(
        &self,
        view: fn(&Snapshot) -> AutomationView<'_>,
    ) -> Result<(Opened, Catalog), Diagnostic> {
        let (snapshot, extras) = self.read().await?;
        let declared = snapshot.declarations(
            &[],
            &extras,
            &self.operator_settings()?.layers_for(snapshot.urls())?,
        )?;
        let catalog = Catalog::build(&declared, &snapshot.tree, view(&snapshot));
        Ok((Opened { tree: snapshot.tree, declared, policy_repos: extras.policy_repos }, catalog))
    }

    pub async fn plan(
        &self,
        catalog: Catalog,
        tree: &Tree,
        (Services { registries, keyless }, memory): (&Services, &FolderMemory),
        console: &Console,
    ) -> Plan {
        // A folder has no pull requests, so no bump is on offer.
        let (origin, offered) = (FileOrigin::Folder(&self.dir), Default::default());
        let sources = DeployedValues::of_sources(&catalog, tree);
        let (registries, progress) =
            (RememberedRegistries::new(registries, &memory.facts), console.progress());
        let lookups = Lookups { registries, keyless };
        let mut plan =
            make_plan(catalog, &sources, tree, origin, lookups, &offered, &progress).await;
        memory.apply_to(&mut plan, tree);
        plan
    }
}

impl Supplies {
    pub async fn read(&self) -> Result<CliOverrides, Diagnostic> {
        let overrides = CliOverrides::read(&self.var, &self.policies_from).await?;
        Ok(CliOverrides { follow: self.follow, ..overrides })
    }
}

/// A file that could not be searched for images gets a warning, in place of its error.
pub fn skipped_files(inventory: &Inventory) -> impl Iterator<Item = Diagnostic> {
    inventory.unread.iter().map(|error| Diagnostic { code: Code::SkippedFile, ..error.clone() })
}

/// The process is about to end, and freeing these piece by piece takes a twentieth of its time.
pub fn leave_to_exit(values: impl Sized) {
    std::mem::forget(values);
}
