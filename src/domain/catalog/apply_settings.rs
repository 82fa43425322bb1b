//! Applies `.imagebump.yaml` to a catalog: each automation's options, and what they ignore.

use super::automations::{Automation, Automations};
use super::types::{Catalog, SkipReason};
use crate::domain::flux::{Name, Objects};
use crate::domain::settings::{ActiveSettings, LayeredOptions, Options};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::glob::Glob;
use crate::domain::types::id::AutomationId;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::setting::AutomationSelector;
use crate::domain::types::text::count;
use crate::domain::types::tree::Tree;
use crate::go::spelling::nearest;

impl Catalog {
    pub(super) fn apply(
        &mut self,
        objects: &Objects,
        settings: &ActiveSettings,
        elsewhere: &mut Automations,
    ) {
        let levels = &settings.options;
        for automation in &mut *elsewhere {
            automation.options = options_of(automation, objects, settings);
        }
        // An entry whose automation was renamed still means to hold its values back, or from merging.
        let strays =
            levels.automations.iter().chain(policy_repo_entries(settings).map(|(_, one)| one));
        let strays = strays.filter(|(choice, _)| !self.knows(choice, objects, elsewhere));
        let strays: Vec<_> = strays.map(|(_, options)| options).collect();
        for automation in &mut self.automations {
            automation.options = options_of(automation, objects, settings);
            // It covers everything, and may be there only because an automation was deleted.
            if automation.is_implicit()
                && automation.options.auto_merges()
                && !levels.names_auto_merge(&automation.title, &automation.path)
            {
                automation.options.auto_merge = None;
                let problem = Problem::new(
                    "`autoMerge` merges nothing here: there is no ImageUpdateAutomation, so one \
                     pull request covers every value",
                    "if that is meant, move `autoMerge` to an entry `match: default` of `automations`",
                );
                self.diagnostics
                    .push(problem.at(Code::NoMerge, &levels.lines.of_key(None, "autoMerge")));
            }
            strays.iter().for_each(|stray| automation.options.merge_within(stray));
        }
        let (automations, mut ignored) = (&self.automations, 0);
        for target in &mut self.targets {
            let reason = |&index: &AutomationId| {
                let mut all =
                    [&automations[index].options].into_iter().chain(strays.iter().copied());
                all.find_map(|one| one.ignore.reason(&target.policy_name, &target.place.file))
            };
            let Some(first) = target.automations.iter().find_map(reason) else { continue };
            let others: Vec<_> =
                target.automations.iter().copied().filter(|one| reason(one).is_none()).collect();
            if others.iter().all(|&other| automations[other].suspended) {
                target.obstacle = Some(SkipReason::Held(first));
                ignored += 1;
            } else {
                target.automations = others;
            }
        }
        if ignored > 0 {
            let cause = format!("`ignore` holds {}", count(ignored, "value"));
            let problem = Problem::new(cause, "to update one again, take it off the list");
            self.lints.push(problem.in_file(Code::Ignored, levels.lines.file()));
        }
    }

    /// Whether a `match` names an automation of any base.
    fn has(&self, choice: &AutomationSelector, elsewhere: &Automations) -> bool {
        let mut all = self.automations.iter().chain(elsewhere);
        all.any(|one| choice.matches(&one.title, &one.path))
            || elsewhere.iter().any(|one| one.may_be(choice))
    }

    /// The same, or one for another repository. One that is broken may cover any value.
    fn knows(
        &self,
        choice: &AutomationSelector,
        objects: &Objects,
        elsewhere: &Automations,
    ) -> bool {
        let foreign = objects.automations.iter().filter(|one| one.is_foreign());
        let mut others = foreign.map(|one| &one.id).chain(&objects.from_other_policy_repos);
        self.has(choice, elsewhere) || others.any(|id| names(id, &choice.name))
    }

    /// The `match` of each of this repository's entries that sets a gate for an automation that is
    /// not found. It may be meant for any, so every value becomes unknown. The entries of
    /// policy repositories count too.
    pub(super) fn hold_for_lost_gates<'a>(
        &mut self,
        objects: &Objects,
        settings: &'a ActiveSettings,
        elsewhere: &Automations,
    ) -> Vec<&'a str> {
        // Then the objects are in another repository, which was not supplied.
        if elsewhere.is_empty() && self.policies.is_empty() {
            return Vec::new();
        }
        let is_lost = |(choice, options): &(AutomationSelector, Options)| {
            options.sets_gate() && !self.knows(choice, objects, elsewhere)
        };
        let own = settings.options.automations.iter().filter(|one| is_lost(one));
        let own: Vec<_> = own.map(|(choice, _)| choice.written.as_str()).collect();
        let lent = policy_repo_entries(settings).filter(|(_, one)| is_lost(one));
        let errors = Vec::from_iter(lent.map(|((label, levels), (choice, _))| {
            let problem = Problem::new(lost_gate(&choice.written), "correct it in that repository");
            let Location { file, line } = levels.lines.of_value("match", &choice.written);
            problem.at(Code::InvalidGate, &Location::new(&format!("{label}{file}"), line))
        }));
        if !(own.is_empty() && errors.is_empty()) {
            self.hold_all();
        }
        self.diagnostics.extend(errors);
        own
    }

    /// For a gate whose automation is not found.
    pub fn hold_all(&mut self) {
        self.has_lost_gates = true;
        for target in &mut self.targets {
            let obstacle = SkipReason::Unknown(UnknownReason::GateWithoutAutomation);
            target.obstacle.get_or_insert(obstacle);
        }
    }

    /// A warning for each name in the file that fits nothing, or an error for one that is `lost`.
    /// `tree` is the one that holds the file.
    pub(super) fn unmatched(
        &self,
        objects: &Objects,
        settings: &ActiveSettings,
        elsewhere: &Automations,
        lost: &[&str],
        tree: &Tree,
    ) -> Vec<Diagnostic> {
        let levels = &settings.options;
        let warn = |key, written: &str, problem: Problem| {
            problem.at(Code::UnmatchedSetting, &levels.lines.of_value(key, written))
        };
        let mut warnings = Vec::new();
        let all = || self.automations.iter().chain(elsewhere);
        for (choice, _) in &levels.automations {
            if self.knows(choice, objects, elsewhere) {
                continue;
            }
            let similar = nearest(&choice.name, all().map(|one| one.title.as_str()));
            let example = all().find(|one| similar.is_none_or(|title| title == one.title));
            let remedy = example.map_or_else(
                || "remove the entry".to_owned(),
                |one| format!("name one, such as `{0}` or `{0}@{1}`", one.title, one.path),
            );
            let written = choice.written.as_str();
            if lost.contains(&written) {
                let cause = lost_gate(written);
                let place = levels.lines.of_value("match", written);
                warnings.push(Problem::new(cause, remedy).at(Code::InvalidGate, &place));
                continue;
            }
            // It has its own error.
            if objects
                .automations
                .iter()
                .any(|one| one.spec.is_none() && names(&one.id, &choice.name))
            {
                continue;
            }
            let cause = format!(
                "`match: {written}` names no automation, so only its `ignore` and its limits on auto-merge are used, for all"
            );
            warnings.push(warn("match", written, Problem::new(cause, remedy)));
        }
        for glob in levels.all().flat_map(|level| &level.ignore.policies).map(|one| &one.0) {
            let names = self.targets.iter().map(|target| target.policy_name.as_str());
            warnings.extend(
                glob.ambiguity("ignore", names).map(|it| warn("ignore", &glob.written, it)),
            );
        }
        // Another base has other files and markers.
        for ignore in levels.all().filter(|_| elsewhere.is_empty()).map(|level| &level.ignore) {
            let is_policy = |glob: &&Glob| {
                let marked = self.targets.iter().map(|target| &target.policy_name);
                marked.chain(self.policies.iter().map(|one| &one.name)).any(|one| glob.matches(one))
            };
            let is_path = |glob: &&Glob| tree.yaml().any(|(file, _)| glob.matches(file));
            let policies = ignore.policies.iter().map(|one| &one.0).filter(|one| !is_policy(one));
            let paths = ignore.paths.iter().map(|one| &one.0).filter(|one| !is_path(one));
            let policies = policies.map(|glob| (glob, "policy", "as NAMESPACE/NAME"));
            let paths = paths.map(|glob| (glob, "YAML file", "from the repository's root"));
            for (Glob { written, .. }, what, how) in policies.chain(paths) {
                let cause = format!("`{written}` in `ignore` matches no {what}");
                let remedy = format!("write it {how}, or remove it");
                warnings.push(warn("ignore", written, Problem::new(cause, remedy)));
            }
        }
        warnings
    }
}

/// A policy repository's entry counts for every automation of a name that it supplies, so that no
/// namesake gets around it.
fn options_of(
    Automation { title, path, .. }: &Automation,
    objects: &Objects,
    settings: &ActiveSettings,
) -> Options {
    let mut options = settings.options.of(title, path);
    for (label, enforced) in &settings.from_policy_repos {
        if objects.supplied_by(label).any(|id| names(id, title)) {
            options.enforce(&enforced.of(title, path));
        }
    }
    options
}

/// Each entry with the label and settings of its policy repository. There, `default` is that
/// repository's own implicit automation.
fn policy_repo_entries(
    settings: &ActiveSettings,
) -> impl Iterator<Item = (&(String, LayeredOptions), &(AutomationSelector, Options))> {
    let all = settings.from_policy_repos.iter().flat_map(|policy_repo| {
        policy_repo.1.automations.iter().map(move |entry| (policy_repo, entry))
    });
    all.filter(|(_, (choice, _))| choice.name != "default")
}

/// Whether `NS/NAME` may be this object, whose file may leave the namespace out.
fn names(id: &Name, title: &str) -> bool {
    let (namespace, name) = title.split_once('/').map_or((None, title), |(a, b)| (Some(a), b));
    id.name == name && id.is_in(namespace)
}

fn lost_gate(written: &str) -> String {
    format!(
        "`match: {written}` names no automation that can be read, and sets a gate, so nothing is updated"
    )
}
