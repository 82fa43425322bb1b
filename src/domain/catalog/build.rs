//! Builds a catalog: asks each finder for its values, and gives those their automations and holds.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use typed_index_collections::{TiVec, ti_vec};

use super::automations::{Automation, AutomationKind, AutomationView, Automations};
use super::declarations::Declarations;
use super::finders::argocd::Applications;
use super::finders::{
    FINDERS, Finder, FinderContext, Finding, Findings, FoundAutomations, FoundPolicy, FoundValue,
    InlinePolicy, Judgement,
};
use super::types::{Catalog, Definition, SkipReason, Target};
use super::{automations, lints};
use crate::domain::flux::Objects;
use crate::domain::settings::{ActiveSettings, Follow};
use crate::domain::types::diagnostic::Code;
use crate::domain::types::id::{AutomationId, PolicyId};
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::types::tree::{Tree, path};

impl Catalog {
    pub fn build(declared: &Declarations, tree: &Tree, view: AutomationView<'_>) -> Self {
        Builder::new(declared, view, false).build(tree, FINDERS)
    }

    /// The catalog of the branch `name`, with its suspended automations: they can still be
    /// promoted from.
    pub fn of_source(declared: &Declarations, tree: &Tree, name: &str, home: &str) -> Self {
        Builder::new(declared, AutomationView::Branch { name, home }, true).build(tree, FINDERS)
    }
}

struct Builder<'a> {
    catalog: Catalog,
    objects: &'a Objects,
    applications: &'a Applications,
    settings: &'a ActiveSettings,
    /// The automations of other bases.
    elsewhere: Automations,
    /// The name of the branch with the objects; `None` for a folder.
    home: Option<&'a str>,
    is_home: bool,
    /// The file and offset of each value that an earlier finder has.
    claimed: HashSet<(String, usize)>,
    doubted: Vec<String>,
    /// The namespaces of the shared policies that each automation serves.
    namespaces: BTreeSet<(AutomationId, String)>,
}

impl<'a> Builder<'a> {
    /// Sorts the automations into those of this base and the others.
    fn new(declared: &'a Declarations, view: AutomationView<'a>, is_source: bool) -> Self {
        let Declarations { objects, applications, settings } = declared;
        let (base, home, is_home) = match view {
            AutomationView::Folder | AutomationView::Checkout { .. } => (None, None, true),
            AutomationView::Branch { name, home } => {
                (Some(name.to_owned()), Some(home), name == home)
            }
        };
        let (all, faults) = declared.automations(home);
        let is_no_base = home.is_none() && !all.iter().any(|automation| automation.is_on(view));
        let view = if is_no_base { AutomationView::Folder } else { view };
        // A suspended automation is reported with the home branch: its own base is not fetched.
        let here = |automation: &Automation| {
            if automation.suspended && !is_source { is_home } else { automation.is_on(view) }
        };
        let (automations, elsewhere): (Automations, Automations) = all.into_iter().partition(here);
        let budget = objects.budget.remainder();
        let mut catalog = Catalog { base, automations, budget, ..Catalog::default() };
        if is_home {
            catalog.diagnostics.clone_from(&objects.diagnostics);
            catalog.lints.clone_from(&objects.lints);
            // A folder is edited whatever the base is.
            if home.is_some() { &mut catalog.diagnostics } else { &mut catalog.lints }
                .extend(faults);
        }
        if let AutomationView::Checkout { branch, .. } = view {
            catalog
                .diagnostics
                .extend(elsewhere.iter().filter_map(|automation| lints::left(automation, branch)));
        }

        Self {
            catalog,
            objects,
            applications,
            settings,
            doubted: Vec::new(),
            elsewhere,
            home,
            is_home,
            claimed: HashSet::new(),
            namespaces: BTreeSet::new(),
        }
    }

    fn build(mut self, tree: &Tree, finders: &[&dyn Finder]) -> Catalog {
        let files = self.loaded_files(tree);
        for finder in finders {
            let has_name = finder.files().has_name;
            let files = Vec::from_iter(files.iter().copied().filter(|(file, _)| has_name(file)));
            let findings = finder.find(tree, &self.context(&files));
            self.add_findings(finder.name(), findings);
        }
        let Self { mut catalog, objects, settings, mut elsewhere, is_home, namespaces, .. } = self;
        catalog.unread.sort();
        catalog.targets.sort_by(|a, b| a.location.cmp(&b.location));
        catalog.targets.iter_mut_enumerated().for_each(|(id, target)| target.id = id);
        catalog.is_following = settings.follow != Follow::Nothing;
        catalog.name_automations(&namespaces);
        catalog.check_paths(tree);
        catalog.apply(objects, settings, &mut elsewhere);
        catalog.apply_rules(settings);
        catalog.hold_unaccepted();
        catalog.bind_gates(&settings.options, &elsewhere);
        if is_home {
            let lost = catalog.hold_for_lost_gates(objects, settings, &elsewhere);
            catalog
                .diagnostics
                .extend(catalog.unmatched(objects, settings, &elsewhere, &lost, tree));
            // Another base has other images and files.
            if elsewhere.is_empty() {
                catalog.diagnostics.extend(catalog.unmatched_rules(settings, tree));
            }
            catalog.lints.extend(lints::narrow_windows(&settings.options));
        }
        for message in
            catalog.automations.iter_mut().filter_map(|automation| automation.message.as_mut())
        {
            message.budget = catalog.budget.clone();
        }
        catalog.refuse_past_budget();
        catalog
    }

    fn context<'c>(&'c self, files: &'c [(&'c str, &'c [u8])]) -> FinderContext<'c> {
        FinderContext {
            objects: self.objects,
            applications: self.applications,
            doubted: &self.doubted,
            settings: self.settings,
            files,
            automations: &self.catalog.automations,
            elsewhere: &self.elsewhere,
            is_home: self.is_home,
            base: self.home,
            budget: &self.catalog.budget,
            claimed: &self.claimed,
        }
    }

    /// The files that matter on this base. Those that are not loaded are reported.
    fn loaded_files<'t>(&mut self, tree: &'t Tree) -> Vec<(&'t str, &'t [u8])> {
        let context = self.context(&[]);
        let matters = |file: &str| context.matters(file);
        let skipped = Vec::from_iter(
            tree.skipped().filter(|warning| warning.file.as_deref().is_some_and(matters)),
        );
        let files = Vec::from_iter(tree.updatable().filter(|(file, _)| matters(file)));
        self.catalog.diagnostics.extend(skipped);
        let mut loaded = Vec::new();
        for (file, content) in files {
            match content {
                Ok(bytes) => loaded.push((file, bytes)),
                // Such as a `.env` that only its owner may read. `follow` warns if it needs it.
                Err(_) if !path::is_yaml(file) && tree.searchable(file).is_none() => {
                    self.catalog.unparsed.push(file.to_owned());
                }
                Err(problem) => {
                    self.catalog.unread.push(file.to_owned());
                    self.catalog
                        .diagnostics
                        .push(problem.clone().in_file(Code::UnreadableFile, file));
                }
            }
        }
        loaded
    }

    fn add_findings(&mut self, finder: &'static str, findings: Findings) {
        let Findings {
            mut found,
            policies,
            definitions,
            automations,
            unparsed,
            unread,
            unresolved,
            claimed,
            doubted,
            diagnostics,
            lints,
        } = findings;
        self.doubted.extend(doubted);
        let catalog = &mut self.catalog;
        catalog.automations.extend(automations);
        catalog.unparsed.extend(unparsed);
        // The finder has counted its policies and definitions from zero.
        let ids: TiVec<PolicyId, _> =
            policies.into_iter().map(|policy| catalog.policies.push_and_get_key(policy)).collect();
        let first_definition = catalog.definitions.len();
        catalog.definitions.extend(definitions.into_iter().map(|definition| Definition {
            policy: definition.policy.map(|id| ids[id]),
            ..definition
        }));
        for finding in &mut found {
            if let FoundPolicy::Shared { policy, definitions } = &mut finding.policy {
                *policy = policy.map(|id| ids[id]);
                definitions.iter_mut().for_each(|index| *index += first_definition);
            }
        }
        catalog.unread.extend(unread);
        catalog.unresolved.extend(unresolved);
        catalog.diagnostics.extend(diagnostics);
        catalog.lints.extend(lints);

        let first_target = catalog.targets.len();
        for finding in found {
            self.add_finding(finder, finding);
        }
        let added = self.catalog.targets.iter().skip(first_target);
        self.claimed.extend(
            added
                .map(|target| (target.location.file.clone(), target.value.offset()))
                .chain(claimed),
        );
    }

    fn add_finding(&mut self, finder: &'static str, finding: Finding) {
        let Finding { mut values, policy, automations, fault, is_encrypted, last } = finding;
        let is_free = |value: &FoundValue| {
            !self.claimed.contains(&(value.location.file.clone(), value.value.offset()))
        };
        if !values.first().is_some_and(is_free) {
            return;
        }
        values.retain(is_free);
        let first = &values[0];
        let Some((automations, stop)) = self.assign(automations, &first.location.file) else {
            return;
        };
        let (policy, definitions) = match policy {
            FoundPolicy::Shared { policy, definitions } => {
                if let Some((namespace, _)) = policy.and(first.policy_name.split_once('/')) {
                    self.namespaces
                        .extend(automations.iter().map(|&id| (id, namespace.to_owned())));
                }
                (policy, definitions)
            }
            FoundPolicy::Inline(inline) => self.catalog.define(&first.policy_name, *inline),
        };
        let held = |reason, diagnostic| Judgement::skip(SkipReason::Held(reason), diagnostic);
        let is_suspended = policy.is_some_and(|id| self.catalog.policies[id].suspended);
        let Judgement { skip_reason, diagnostics, lints } = fault
            .or_else(|| {
                is_encrypted
                    .then(|| held(HoldReason::Encrypted, Some(lints::encrypted(&first.location))))
            })
            .or(stop)
            .or_else(|| is_suspended.then(|| held(HoldReason::PolicySuspended, None)))
            .unwrap_or(last);
        let faults =
            definitions.iter().filter_map(|&at| self.catalog.definitions[at].policy.as_ref().err());
        let skip_cause = match skip_reason {
            Some(SkipReason::Unknown(UnknownReason::BrokenPolicy)) => faults.flatten().next(),
            // Why an automation does not cover it is no matter while a part of the cluster is missing.
            Some(SkipReason::Unknown(UnknownReason::UnreadableCluster)) | None => None,
            Some(_) => diagnostics.first(),
        };
        let skip_cause = skip_cause.cloned().map(Arc::new);
        self.catalog.diagnostics.extend(diagnostics);
        self.catalog.lints.extend(lints);
        let automations = automations::in_order(automations, &self.catalog.automations);
        self.catalog.targets.extend(values.into_iter().map(|value| Target {
            policy,
            definitions: definitions.clone(),
            automations: automations.clone(),
            skip_reason,
            skip_cause: skip_cause.clone(),
            ..value.into_target(finder)
        }));
    }

    /// A finding's automations, and why they do not update it, if they do not. `None` if the file
    /// is another base's business.
    fn assign(
        &mut self,
        found: FoundAutomations,
        file: &str,
    ) -> Option<(Vec<AutomationId>, Option<Judgement>)> {
        let (automations, is_suspended) = match found {
            FoundAutomations::Uncovered { possible, why } => return Some((possible, Some(why))),
            FoundAutomations::Chosen { automations, is_suspended } => (automations, is_suspended),
            FoundAutomations::ByPath => {
                let covering = self.covering(file)?;
                let is_suspended =
                    covering.iter().all(|&id| self.catalog.automations[id].suspended);
                (covering, is_suspended)
            }
        };
        let reason = match automations.is_empty() {
            true => Some(SkipReason::Unknown(UnknownReason::BrokenAutomation)),
            false => is_suspended.then_some(SkipReason::Held(HoldReason::AutomationSuspended)),
        };
        Some((automations, reason.map(|reason| Judgement::skip(reason, None))))
    }

    /// The automations whose path covers a file, else the implicit one; but none if one that
    /// cannot be read might. `None` if the file is another base's business.
    fn covering(&mut self, file: &str) -> Option<Vec<AutomationId>> {
        let all = &mut self.catalog.automations;
        let covers = |automation: &Automation| {
            matches!(automation.kind, AutomationKind::Flux) && automation.covers_file(file)
        };
        let covering: Vec<_> = all.keys().filter(|&id| covers(&all[id])).collect();
        if !covering.is_empty() {
            return Some(covering);
        }
        if !self.is_home || self.elsewhere.iter().any(covers) {
            return None;
        }
        if self.objects.may_hide_automation() {
            return Some(Vec::new());
        }
        let implicit = all.position(Automation::is_implicit);
        Some(vec![
            implicit.unwrap_or_else(|| all.push_and_get_key(automations::implicit(self.home))),
        ])
    }
}

impl Catalog {
    /// Adds the policy `name`. Gives its id unless it is broken, and its one definition.
    fn define(&mut self, name: &str, inline: InlinePolicy) -> (Option<PolicyId>, Vec<usize>) {
        let InlinePolicy { location, scope, policy } = inline;
        let policy = policy.map(|policy| self.policies.push_and_get_key(policy));
        let id = policy.as_ref().ok().copied();
        let (namespace, name) = name.split_once('/').unwrap_or_default();
        self.definitions.push(Definition {
            namespace: Some(namespace.to_owned()),
            name: name.to_owned(),
            location,
            scope,
            policy: policy.map_err(|error| vec![error]),
        });
        (id, vec![self.definitions.len() - 1])
    }

    /// An automation acts in its own namespace only, so the policies that it serves tell the one
    /// that its file leaves out.
    fn name_automations(&mut self, uses: &BTreeSet<(AutomationId, String)>) {
        let mut namespaces: TiVec<AutomationId, _> = ti_vec![Vec::new(); self.automations.len()];
        uses.iter().for_each(|(id, namespace)| namespaces[*id].push(namespace.as_str()));
        for (automation, namespaces) in self.automations.iter_mut().zip(namespaces) {
            if automation.location.is_some() && automation.namespace().is_empty() {
                let only = namespaces.first().filter(|_| namespaces.len() == 1);
                automation.title = format!("{}/{}", only.unwrap_or(&"default"), automation.name());
            }
        }
    }

    fn check_paths(&mut self, tree: &Tree) {
        for automation in self.automations.iter_mut().filter(|automation| {
            automation.goes_by_path() && !automation.suspended && !tree.exists(&automation.path)
        }) {
            automation.broken = true;
            self.diagnostics.extend(lints::missing_path(automation, tree));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::catalog::parsed_files::each_scalar;
    use crate::domain::catalog::value::{OwnerObject, ValueSpan, WriteRules};
    use crate::domain::policy::RefPart;
    use crate::domain::types::diagnostic::Problem;
    use crate::domain::types::tree::{FileContent, FileFilter};
    use crate::domain::yaml;

    /// Claims every value of the files with one ending, each with a broken policy of its own.
    struct Greedy(&'static str, fn(&str) -> bool);

    impl Finder for Greedy {
        fn name(&self) -> &'static str {
            self.0
        }

        fn files(&self) -> FileFilter {
            FileFilter { has_name: self.1, words: &[] }
        }

        fn find(&self, _: &Tree, context: &FinderContext<'_>) -> Findings {
            let mut findings = Findings::default();
            for (file, bytes) in context.files {
                each_scalar(&yaml::YamlFile::open(file, bytes).unwrap(), &mut |node, keyed| {
                    let value = FoundValue {
                        location: node.place(),
                        value: ValueSpan::Yaml(keyed.scalar),
                        key: keyed.key,
                        part: RefPart::Whole,
                        write: WriteRules::default(),
                        owner: OwnerObject::default(),
                        policy_name: format!("{}/web", self.0),
                    };
                    let policy = Err(Problem::new("a", "b").general(Code::InvalidPolicy));
                    let inline =
                        InlinePolicy { location: node.place(), scope: String::new(), policy };
                    findings.found.push(Finding {
                        values: vec![value],
                        policy: FoundPolicy::Inline(inline.into()),
                        automations: FoundAutomations::ByPath,
                        fault: Some(Judgement::skip(
                            SkipReason::Unknown(UnknownReason::BrokenPolicy),
                            None,
                        )),
                        is_encrypted: false,
                        last: Judgement::default(),
                    });
                });
            }
            findings
        }
    }

    #[test]
    fn a_finder_gets_its_own_files_and_the_first_to_claim_a_value_has_it() {
        let mut tree = Tree::default();
        for file in ["a.yaml", "b.images"] {
            tree.add_file(file, FileContent::of("image: web:1.0"));
        }
        let finders: [&dyn Finder; 2] =
            [&Greedy("first", |file| file.ends_with(".images")), &Greedy("second", |_| true)];
        let declared = Declarations::default();
        let catalog = Builder::new(&declared, AutomationView::Folder, false).build(&tree, &finders);

        let found = catalog.targets.iter().map(|target| (&*target.location.file, target.finder));
        assert_eq!(Vec::from_iter(found), [("a.yaml", "second"), ("b.images", "first")]);
        assert_eq!(catalog.definitions.len(), 2);
        for (id, target) in catalog.targets.iter_enumerated() {
            assert_eq!(target.id, id);
            assert!(catalog.automations[target.automations[0]].is_implicit());
        }
    }
}
