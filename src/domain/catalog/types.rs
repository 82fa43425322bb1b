//! The automations, policies and targets of one base.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use typed_index_collections::{TiVec, ti_vec};

use super::automations::{Automation, AutomationView, Automations};
use super::finders::markers::{MarkerResolver, OwnerObject, Role};
use super::finders::{flux_v1, markers};
use super::image_fields::ChartSpelling;
use super::inventory::FoundImage;
use super::policies::ResolvedPolicy;
use super::{automations, lints, value_key};
use crate::domain::types::id::{AutomationId, PolicyId, TargetId};
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::flux::Objects;
use crate::domain::gates::Promotion;
use crate::domain::policy::RefPart;
use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::tree::Tree;
use crate::domain::yaml::Scalar;



#[derive(Debug, Default)]
pub struct Catalog {
    /// A gate is set for an automation that is not found, so no base may be updated.
    pub has_lost_gates: bool,
    /// The branch that was read; `None` for a folder.
    pub base: Option<String>,
    pub automations: Automations,
    pub policies: TiVec<PolicyId, ResolvedPolicy>,
    /// Every ImagePolicy of every scope, used or not, whole or broken.
    pub definitions: Vec<Definition>,
    /// In file order.
    pub targets: TiVec<TargetId, Target>,
    /// By the index of the automation that has `promoteFrom`.
    pub promotions: BTreeMap<AutomationId, Promotion>,
    /// Files that may hold more targets, but could not be read.
    pub unread: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// Findings that change no result, which only `check` reports.
    pub lints: Vec<Diagnostic>,
    pub budget: Budget,
}

/// An ImagePolicy as one scope has it.
#[derive(Debug)]
pub struct Definition {
    /// `None` if nothing sets one, so that it matches any.
    pub namespace: Option<String>,
    pub name: String,
    pub place: Location,
    /// Such as ``cluster `clusters/prod` ``.
    pub scope: String,
    /// An index into the catalog's policies, or what is wrong with it.
    pub policy: Result<PolicyId, Vec<Diagnostic>>,
}

/// A value that a policy manages.
#[derive(Debug)]
pub struct Target {
 pub id: TargetId,
    pub place: Location,
    pub slot: Scalar,
    pub field: RefPart,
    pub host: OwnerObject,
    pub origin: TargetOrigin,
    /// `NS/NAME`.
    pub policy_name: String,
    pub policy: Option<PolicyId>,
    /// Indexes into the catalog's definitions: those that count for this value.
    pub definitions: Vec<usize>,
    /// The most specific comes first.
 pub automations: Vec<AutomationId>,
    /// Set whenever `policy` is not.
    pub obstacle: Option<SkipReason>,
}

/// How a target was declared.
#[derive(Debug)]
pub enum TargetOrigin {
    Marker { chart: Option<ChartSpelling>, role: Role },
    Annotation { address: String },
}

impl Target {
    /// The marked value of a line that is read alone, because its file does not parse.
    pub fn of_line(file: &str, line: usize, text: &str) -> Option<Self> {
        let marker = markers::read(file, text.trim().as_bytes()).ok()?.markers.pop()?;
        Some(Self { id: TargetId::default(), place: Location::new(file, line),
            policy_name: marker.policy(),
            slot: marker.slot,
            field: marker.field,
            host: marker.host,
            origin: TargetOrigin::Marker { chart: marker.chart, role: marker.role },
            policy: None,
            definitions: Vec::new(),
            automations: Vec::new(),
            obstacle: Some(SkipReason::Unknown(UnknownReason::UnreadableFile)),
        })
    }

    /// What it goes by among [`addressed_values`](super::addressed_values), in any version of its file.
    pub fn address(&self) -> String {
        match &self.origin {
            TargetOrigin::Marker { .. } => value_key::of_marker(&self.policy_name, self.field),
            TargetOrigin::Annotation { address } => address.clone(),
        }
    }

    /// Then the image's name stays as the value has it, which may be without its registry.
    pub fn is_annotated(&self) -> bool {
        matches!(self.origin, TargetOrigin::Annotation { .. })
    }

    pub fn role(&self) -> Role {
        match self.origin {
            TargetOrigin::Marker { role, .. } => role,
            TargetOrigin::Annotation { .. } => Role::Other,
        }
    }

    /// A tag as this value spells it.
    pub fn spelt(&self, tag: &str) -> String {
        match self.origin {
            TargetOrigin::Marker { chart: Some(ChartSpelling::Version), .. } => {
                tag.replace('_', "+")
            }
            _ => tag.to_owned(),
        }
    }
}

/// Why no value is chosen for a target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkipReason {
    /// The repository says that it stays.
    Held(HoldReason),
    /// Something failed, so it may well be due.
    Unknown(UnknownReason),
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held(reason) => reason.fmt(f),
            Self::Unknown(reason) => reason.fmt(f),
        }
    }
}

impl Catalog {
    /// The targets in `tree`, under `objects`, which may come from another branch.
    pub fn build(objects: &Objects, tree: &Tree, view: AutomationView<'_>) -> Self {
        Self::build_with(objects, tree, view, false)
    }

    /// Of the branch `name`, with its suspended automations: they can still be promoted from.
    pub fn of_source(objects: &Objects, tree: &Tree, name: &str, home: &str) -> Self {
        Self::build_with(objects, tree, AutomationView::Branch { name, home }, true)
    }

    fn build_with(
        objects: &Objects,
        tree: &Tree,
        view: AutomationView<'_>,
        is_source: bool,
    ) -> Self {
        let (base, home, is_home) = match view {
            AutomationView::Folder | AutomationView::Checkout { .. } => (None, None, true),
            AutomationView::Branch { name, home } => {
                (Some(name.to_owned()), Some(home), name == home)
            }
        };
        let (all, faults) = automations::collect(objects, home);
        let is_no_base = home.is_none() && !all.iter().any(|one| one.is_on(view));
        let view = if is_no_base { AutomationView::Folder } else { view };
        // A suspended automation is reported with the home branch: its own base is not fetched.
        let here = |a: &Automation| if a.suspended && !is_source { is_home } else { a.is_on(view) };
        let (automations, mut elsewhere): (Automations, Automations) = all.into_iter().partition(here);
        let budget = objects.budget.remainder();
        let mut catalog = Self { base, automations, budget, ..Self::default() };
        if is_home {
            catalog.diagnostics.clone_from(&objects.diagnostics);
            catalog.lints.clone_from(&objects.lints);
            // A folder is edited whatever the base is.
            if home.is_some() { &mut catalog.diagnostics } else { &mut catalog.lints }
                .extend(faults);
        }
        if let AutomationView::Checkout { branch, .. } = view {
            catalog.diagnostics.extend(elsewhere.iter().filter_map(|one| lints::left(one, branch)));
        }
        // Of another branch, only what its automations cover is our business.
        let matters =
            |file: &str| is_home || catalog.automations.iter().any(|a| a.covers_file(file));
        let skipped: Vec<_> =
            tree.skipped().filter(|warning| warning.file.as_deref().is_some_and(matters)).collect();
        let files: Vec<_> = tree.updatable().filter(|(file, _)| matters(file)).collect();
        catalog.diagnostics.extend(skipped);
        let mut resolver = MarkerResolver::new(objects, &mut catalog, &elsewhere);
        files.into_iter().for_each(|(file, content)| resolver.add_file(file, content));
        resolver.finish(is_home);
        catalog.name_automations();
        catalog.check_paths(tree);
        catalog.lints.extend(lints::unused_policies(objects, &catalog.targets.raw));
        let base =
            flux_v1::BaseBranch { objects, elsewhere: &elsewhere, home: is_home.then_some(home) };
        flux_v1::add(&mut catalog, tree, &base);
catalog.retain_targets(|_| true);
        catalog.apply(objects, &mut elsewhere);
        catalog.hold_unaccepted();
        catalog.bind_gates(&objects.levels, &elsewhere, tree);
        if is_home {
            let lost = catalog.hold_for_lost_gates(objects, &elsewhere);
            catalog.diagnostics.extend(catalog.unmatched(objects, &elsewhere, &lost, tree));
            catalog.lints.extend(lints::narrow_windows(&objects.levels));
        }
        for message in catalog.automations.iter_mut().filter_map(|one| one.message.as_mut()) {
            message.budget = catalog.budget.clone();
        }
        catalog.refuse_past_budget();
        catalog
    }

    /// Drops the other targets, and gives those that remain their new ids.
pub fn retain_targets(&mut self, keeps: impl FnMut(&Target) -> bool) {
self.targets.retain(keeps);
self.targets.iter_mut_enumerated().for_each(|(id, target)| target.id = id);
}

/// Leaves every value unknown if the budget has run out.
    pub fn refuse_past_budget(&mut self) {
        let Some(error) = self.budget.refusal() else { return };
        self.diagnostics = vec![error];
        self.lints.clear();
        for target in &mut self.targets {
            target.obstacle = Some(SkipReason::Unknown(UnknownReason::PastBudget));
        }
    }

    /// The target that has the value with an image's tag.
    pub fn target_of(&self, image: &FoundImage) -> Option<&Target> {
        let from = self.targets.partition_point(|target| target.place < image.place);
        let mut on_line =
            self.targets[from..].iter().take_while(|target| target.place == image.place);
        on_line.find(|target| image.offset.is_none_or(|offset| offset == target.slot.offset()))
    }

    /// An automation acts in its own namespace only, so its markers tell the one that its file
    /// leaves out.
    fn name_automations(&mut self) {
        let mut namespaces: TiVec<AutomationId, _> = ti_vec![BTreeSet::new(); self.automations.len()];
        for target in self.targets.iter().filter(|target| target.policy.is_some()) {
            let namespace = target.policy_name.split('/').next();
            target.automations.iter().for_each(|&index| namespaces[index].extend(namespace));
        }
        for (automation, namespaces) in self.automations.iter_mut().zip(namespaces) {
            if automation.place.is_none() || !automation.namespace().is_empty() {
                continue;
            }
            let only = namespaces.first().filter(|_| namespaces.len() == 1);
            automation.title = format!("{}/{}", only.unwrap_or(&"default"), automation.name());
        }
    }

    fn check_paths(&mut self, tree: &Tree) {
        for automation in
            self.automations.iter_mut().filter(|a| !a.suspended && !tree.exists(&a.path))
        {
            automation.broken = true;
            self.diagnostics.extend(lints::missing_path(automation, tree));
        }
    }
}
