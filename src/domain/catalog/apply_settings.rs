//! Applies `.imagebump.yaml` to a catalog: each automation's options, and what they ignore.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::automations::{Automation, Automations};
use super::types::{Catalog, SkipReason, Target};
use crate::domain::flux::{Name, Objects};
use crate::domain::settings::{ActiveSettings, LayeredOptions, OperatorLayer, Options, Split};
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
        let layers = &settings.options;
        for automation in &mut *elsewhere {
            automation.options = options_of(automation, objects, settings);
        }
        let overruled = settings
            .overruled
            .iter()
            .map(|key| (layers.lines.of_key(None, key), (*key).to_owned()));
        let mut overruled = BTreeSet::from_iter(overruled);
        // An entry whose automation was renamed still means to hold its values back, or from merging.
        let strays =
            layers.automations.iter().chain(policy_repo_entries(settings).map(|(_, entry)| entry));
        let strays = strays.filter(|(selector, _)| !self.knows(selector, objects, elsewhere));
        let strays: Vec<_> = strays.map(|(_, options)| options).collect();
        let used = BTreeSet::from_iter(self.targets.iter().flat_map(|target| &target.automations));
        let is_alone = self.automations.len() == 1;
        for (id, automation) in self.automations.iter_mut_enumerated() {
            automation.options = options_of(automation, objects, settings);
            let Automation { title, path, options, .. } = &*automation;
            let origins =
                settings.origins((title, path), &suppliers(title, objects, settings), options);
            let keys = origins.iter().filter(|origin| origin.overruled).map(|origin| &origin.key);
            overruled.extend(keys.map(|key| (layers.place_of(key, title, path), key.clone())));
            automation.origins = [origins, settings.origins.clone()].concat();
            if automation.is_for_majors() {
                automation.options.split = Some(Split { by_image: true, ..Split::default() });
            }
            // It covers everything, and may be there only because an automation was deleted.
            if automation.is_implicit()
                && (is_alone || used.contains(&id))
                && automation.options.auto_merges()
                && !layers.names_auto_merge(&automation.title, &automation.path)
            {
                automation.options.auto_merge = None;
                let problem = Problem::new(
                    "`autoMerge` merges nothing here: there is no ImageUpdateAutomation, so one \
                     pull request covers every value",
                    "if that is meant, move `autoMerge` to an entry `match: default` of `automations`",
                );
                self.diagnostics
                    .push(problem.at(Code::NoMerge, &layers.lines.of_key(None, "autoMerge")));
            }
            strays.iter().for_each(|stray| automation.options.merge_within(stray));
        }
        self.diagnostics.extend(overruled.into_iter().map(|(location, key)| {
            let cause = format!("this `{key}` is overruled by the operator's `enforce` or by a repository of `policiesFrom`");
            Problem::new(cause, "remove it, or ask them to change theirs").at(Code::OverruledSetting, &location)
        }));
        let (automations, mut ignored) = (&self.automations, 0);
        for target in &mut self.targets {
            let reason = |&index: &AutomationId| {
                let mut all =
                    [&automations[index].options].into_iter().chain(strays.iter().copied());
                all.find_map(|options| {
                    options.ignore.reason(&target.policy_name, &target.location.file)
                })
            };
            let Some(first) = target.automations.iter().find_map(reason) else { continue };
            let others: Vec<_> =
                target.automations.iter().copied().filter(|id| reason(id).is_none()).collect();
            if others.iter().all(|&other| automations[other].suspended) {
                target.skip_reason = Some(SkipReason::Held(first));
                let file = ignoring_file(target, automations, settings);
                target.skip_cause = Some(Arc::new(ignore_note(1, &file)));
                ignored += 1;
            } else {
                target.automations = others;
            }
        }
        if ignored > 0 {
            self.lints.push(ignore_note(ignored, layers.lines.file()));
        }
    }

    /// Whether a `match` names an automation of any base.
    fn has(&self, selector: &AutomationSelector, elsewhere: &Automations) -> bool {
        let mut all = self.automations.iter().chain(elsewhere);
        all.any(|automation| selector.matches(&automation.title, &automation.path))
            || elsewhere.iter().any(|automation| automation.may_be(selector))
    }

    /// The same, or one for another repository. One that is broken may cover any value.
    fn knows(
        &self,
        selector: &AutomationSelector,
        objects: &Objects,
        elsewhere: &Automations,
    ) -> bool {
        let foreign = objects.automations.iter().filter(|automation| automation.is_foreign());
        let mut others =
            foreign.map(|automation| &automation.id).chain(&objects.from_other_policy_repos);
        self.has(selector, elsewhere) || others.any(|id| names(id, &selector.name))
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
        let is_lost = |(selector, options): &(AutomationSelector, Options)| {
            options.sets_gate() && !self.knows(selector, objects, elsewhere)
        };
        let own = settings.options.automations.iter().filter(|entry| is_lost(entry));
        let own: Vec<_> = own.map(|(selector, _)| selector.written.as_str()).collect();
        let from_policy_repos = policy_repo_entries(settings).filter(|(_, entry)| is_lost(entry));
        let errors = Vec::from_iter(from_policy_repos.map(|((label, layers), (selector, _))| {
            let problem =
                Problem::new(lost_gate(&selector.written), "correct it in that repository");
            let Location { file, line } = layers.lines.of_value("match", &selector.written);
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
            let skip_reason = SkipReason::Unknown(UnknownReason::GateWithoutAutomation);
            target.skip_reason.get_or_insert(skip_reason);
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
        let layers = &settings.options;
        let warn = |key, written: &str, problem: Problem| {
            problem.at(Code::UnmatchedSetting, &layers.lines.of_value(key, written))
        };
        let mut warnings = Vec::new();
        let all = || self.automations.iter().chain(elsewhere);
        for (selector, _) in &layers.automations {
            if self.knows(selector, objects, elsewhere) {
                continue;
            }
            let similar =
                nearest(&selector.name, all().map(|automation| automation.title.as_str()));
            let example =
                all().find(|automation| similar.is_none_or(|title| title == automation.title));
            let remedy = example.map_or_else(
                || "remove the entry".to_owned(),
                |automation| {
                    format!(
                        "name one, such as `{0}` or `{0}@{1}`",
                        automation.title, automation.path
                    )
                },
            );
            let written = selector.written.as_str();
            if lost.contains(&written) {
                let cause = lost_gate(written);
                let location = layers.lines.of_value("match", written);
                warnings.push(Problem::new(cause, remedy).at(Code::InvalidGate, &location));
                continue;
            }
            // It has its own error.
            if objects.automations.iter().any(|automation| {
                automation.spec.is_none() && names(&automation.id, &selector.name)
            }) {
                continue;
            }
            let cause = format!(
                "`match: {written}` names no automation, so only its `ignore` and its limits on auto-merge are used, for all"
            );
            warnings.push(warn("match", written, Problem::new(cause, remedy)));
        }
        for glob in layers.all().flat_map(|layer| &layer.ignore.policies).map(|pattern| &pattern.0)
        {
            let names = self.targets.iter().map(|target| target.policy_name.as_str());
            warnings.extend(
                glob.ambiguity("ignore", names)
                    .map(|problem| warn("ignore", &glob.written, problem)),
            );
        }
        // Another base has other files and markers.
        for ignore in layers.all().filter(|_| elsewhere.is_empty()).map(|layer| &layer.ignore) {
            let is_policy = |glob: &&Glob| {
                let marked = self.targets.iter().map(|target| &target.policy_name);
                marked
                    .chain(self.policies.iter().map(|policy| &policy.name))
                    .any(|policy| glob.matches(policy))
            };
            let is_path = |glob: &&Glob| tree.updatable().any(|(file, _)| glob.matches(file));
            let policies = ignore
                .policies
                .iter()
                .map(|pattern| &pattern.0)
                .filter(|pattern| !is_policy(pattern));
            let paths =
                ignore.paths.iter().map(|pattern| &pattern.0).filter(|pattern| !is_path(pattern));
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

fn ignore_note(values: usize, file: &str) -> Diagnostic {
    let cause = format!("`ignore` holds {}", count(values, "value"));
    Problem::new(cause, "to update one again, take it off the list").in_file(Code::Ignored, file)
}

/// The settings file whose `ignore` holds a target: the repository's or a policy repository's.
fn ignoring_file(target: &Target, automations: &Automations, settings: &ActiveSettings) -> String {
    let ignores = |options: &Options| {
        options.ignore.reason(&target.policy_name, &target.location.file).is_some()
    };
    let in_own_entries = |layers: &LayeredOptions| {
        let mut own = target.automations.iter().map(|&id| &automations[id]);
        own.any(|automation| ignores(&layers.of(&automation.title, &automation.path)))
    };
    let own = &settings.options;
    let supplied = settings.from_policy_repos.iter().find(|(_, layers)| {
        (in_own_entries(layers) && !in_own_entries(own))
            || (layers.all().any(ignores) && !own.all().any(ignores))
    });
    let is_in = |layer: &OperatorLayer| layer.options.all().any(ignores) && !own.all().any(ignores);
    match supplied {
        None if is_in(&settings.operator.enforced) => "enforce".to_owned(),
        None if is_in(&settings.operator.defaults) => "defaults".to_owned(),
        Some((label, layers)) => format!("{label}{}", layers.lines.file()),
        None => own.lines.file().to_owned(),
    }
}

fn options_of(
    Automation { title, path, .. }: &Automation,
    objects: &Objects,
    settings: &ActiveSettings,
) -> Options {
    settings.options_of(title, path, &suppliers(title, objects, settings))
}

/// A policy repository's entry counts for every automation of a name that it supplies, so that no
/// namesake gets around it.
fn suppliers<'a>(
    title: &str,
    objects: &Objects,
    settings: &'a ActiveSettings,
) -> Vec<&'a (String, LayeredOptions)> {
    let supplies =
        |(label, _): &&(String, _)| objects.supplied_by(label).any(|id| names(id, title));
    settings.from_policy_repos.iter().filter(supplies).collect()
}

/// Each entry with the label and settings of its policy repository. There, `default` is that
/// repository's own implicit automation.
fn policy_repo_entries(
    settings: &ActiveSettings,
) -> impl Iterator<Item = (&(String, LayeredOptions), &(AutomationSelector, Options))> {
    let all = settings.from_policy_repos.iter().flat_map(|policy_repo| {
        policy_repo.1.automations.iter().map(move |entry| (policy_repo, entry))
    });
    all.filter(|(_, (selector, _))| selector.name != "default")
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
