//! The commands `init` and `migrate`.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::folder::{Services, skipped_files};
use crate::cli::args::{Adopt, Common};
use crate::cli::console::Console;
use crate::cli::output::text::{AdoptionReport, Planned};
use crate::domain::adopt::{AdoptionSelection, Draft, DraftContext};
use crate::domain::catalog::{AutomationView, Catalog, Declarations, Inventory};

use crate::domain::types::diagnostic::{Code, Diagnostic, Problem, tidy};
use crate::domain::types::tree::{Tree, path};
use crate::domain::{adopt, plan};
use crate::sync::{CliOverrides, FolderMemory, RememberedRegistries, Snapshot, list};
use crate::sys::save::save;

struct Job<'a> {
    args: &'a Adopt,
    /// The one that gets the policies.
    file: String,
    extras: CliOverrides,
    snapshot: Snapshot,
    declared: Declarations,
    services: Services,
}

/// A draft that has been verified, and the repository as it would leave it.
struct Verified {
    draft: Draft,
    tree: Tree,
    catalog: Catalog,
}

impl<'a> Job<'a> {
    async fn open(args: &'a Adopt, common: &Common) -> Result<Self, Diagnostic> {
        let file = path::join(path::ROOT, &args.file)
            .filter(|file| file.ends_with(".yaml") || file.ends_with(".yml"));
        let file = file.ok_or_else(|| {
            let cause = format!("`--file {}` is not a YAML file inside the repository", args.file);
            Problem::new(cause, "give a path from its root that ends in `.yaml`")
                .general(Code::Settings)
        })?;
        let services = args.folder.services(common)?;
        let (snapshot, extras) = args.folder.read().await?;
        let declared = snapshot.declarations(&[], &extras, &Default::default())?;
        Ok(Self { args, file, extras, snapshot, declared, services })
    }

    fn catalog(&self) -> Catalog {
        Catalog::build(&self.declared, &self.snapshot.tree, AutomationView::Folder)
    }

    /// `None` if there is nothing to adopt. Unless it `needs_automation`, a draft brings its own only
    /// if it does not work without.
    fn draft(
        &self,
        before: &Catalog,
        selection: &AdoptionSelection,
        needs_automation: bool,
    ) -> Result<Option<Verified>, Problem> {
        if selection.adoptions.is_empty() {
            return Ok(None);
        }
        let context = DraftContext {
            tree: &self.snapshot.tree,
            objects: &self.declared.objects,
            settings: &self.declared.settings,
            catalog: before,
            file: &self.file,
        };
        let attempt = |with_automation| {
            let draft = context.draft(&selection.adoptions, with_automation)?;
            let edited = self.snapshot.edited(&draft.edits);
            let declared = edited
                .declarations(&[], &self.extras, &Default::default())
                .map_err(|error| error.problem)?;
            let catalog = Catalog::build(&declared, &edited.tree, AutomationView::Folder);
            adopt::verify(before, &catalog, &draft)?;
            Ok(Some(Verified { draft, tree: edited.tree, catalog }))
        };
        match attempt(needs_automation) {
            Err(problem) if !needs_automation => attempt(true).map_err(|_| problem),
            first => first,
        }
    }

    /// Writes the files if that is asked for, and prints the outcome.
    fn finish(&self, mut outcome: AdoptionReport, console: &Console) -> bool {
        if self.args.write && !outcome.edits.is_empty() {
            let saved = save(&self.args.folder.dir, &outcome.edits);
            outcome.written = saved.is_ok();
            outcome.diagnostics.extend(saved.err());
        }
        tidy(&mut outcome.diagnostics);
        console.publish(&outcome, || outcome.describe(self.args.write))
            && !outcome.diagnostics.iter().any(Diagnostic::is_error)
    }
}

pub async fn init(args: &Adopt, common: &Common, console: &Console) -> Result<bool, Diagnostic> {
    let job = Job::open(args, common).await?;
    let (catalog, inventory) = (job.catalog(), Inventory::of(&job.snapshot.tree));
    let unmanaged = adopt::unmanaged(&inventory, &catalog);
    let images: BTreeSet<_> =
        unmanaged.iter().flat_map(|image| &image.field).map(|field| &field.image).collect();
    let lookups = images
        .into_iter()
        .map(async |image| (image.clone(), job.services.registries.tags(image).await));
    let listings = join_all(lookups).await.into_iter().collect();
    let selection = AdoptionSelection::of_unmanaged(&job.snapshot.tree, &unmanaged, &listings);
    let is_fresh = catalog.targets.is_empty()
        && catalog.automations.iter().all(|automation| automation.is_implicit());
    let verified = job.draft(&catalog, &selection, is_fresh);
    let mut outcome =
        AdoptionReport::new(selection, verified.map(|some| some.map(|verified| verified.draft)));
    outcome.diagnostics.extend(skipped_files(&inventory));
    Ok(job.finish(outcome, console))
}

pub async fn migrate(args: &Adopt, common: &Common, console: &Console) -> Result<bool, Diagnostic> {
    let job = Job::open(args, common).await?;
    let (tree, services, mut catalog) = (&job.snapshot.tree, &job.services, job.catalog());
    let active = plan::active(&catalog);
    // The two plans are compared, so no hold may hide a difference.
    let memory = &FolderMemory::default();
    let remembered = RememberedRegistries::new(&services.registries, &memory.facts);
    let listings =
        list(&mut catalog, active, &Default::default(), remembered, &console.progress()).await;
    let before = args.folder.plan(catalog, tree, (services, memory), console).await;
    let selection = AdoptionSelection::of_annotated(tree, &before, &listings);
    let mut same_plan = None;
    let draft = match job.draft(&before.catalog, &selection, false) {
        Ok(Some(Verified { draft, tree, catalog })) => {
            let after = args.folder.plan(catalog, &tree, (services, memory), console).await;
            let changes = adopt::changes(&after);
            if changes == adopt::changes(&before) {
                let planned = |[file, old, new]: [String; 3]| Planned { file, old, new };
                same_plan = Some(changes.into_iter().map(planned).collect());
                Ok(Some(draft))
            } else {
                let remedy = "leave the annotations, which go on working";
                Err(Problem::new("`plan` would not be the same afterwards", remedy))
            }
        }
        Ok(None) => Ok(None),
        Err(problem) => Err(problem),
    };
    let mut outcome = AdoptionReport::new(selection, draft);
    outcome.same_plan = same_plan;
    outcome.diagnostics.extend_from_slice(&before.diagnostics);
    Ok(job.finish(outcome, console))
}
