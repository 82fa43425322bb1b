//! Applies `.imagebump.yaml` to a catalog: each automation's options, and what they ignore.

use super::{Automation, Catalog, Objects, Obstacle};
use crate::config::{Choice, Glob, Levels, Options, SETTINGS_FILE, place_of};
use crate::diagnostic::{Code, Diagnostic, Problem, nearest};
use crate::text::count;
use crate::tree::Tree;

impl Catalog {
    pub(super) fn apply(&mut self, levels: &Levels, elsewhere: &[Automation]) {
        // An entry whose automation was renamed still means to hold its values back, or from merging.
        let strays = levels.automations.iter().filter(|(choice, _)| !self.has(choice, elsewhere));
        let strays: Vec<_> = strays.map(|(_, options)| options).collect();
        for automation in &mut self.automations {
            automation.options = levels.of(&automation.title, &automation.path);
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
                self.diagnostics.push(problem.in_file(Code::NoMerge, SETTINGS_FILE));
            }
            strays.iter().for_each(|stray| automation.options.merge_within(stray));
        }
        let (automations, mut ignored) = (&self.automations, 0);
        for target in &mut self.targets {
            let reason = |&index: &usize| {
                let mut all =
                    [&automations[index].options].into_iter().chain(strays.iter().copied());
                all.find_map(|one| one.ignore.reason(&target.policy_name, &target.place.file))
            };
            let Some(first) = target.automations.iter().find_map(reason) else { continue };
            let others: Vec<_> =
                target.automations.iter().copied().filter(|one| reason(one).is_none()).collect();
            if others.iter().all(|&other| automations[other].suspended) {
                target.obstacle = Some(Obstacle::Held(first));
                ignored += 1;
            } else {
                target.automations = others;
            }
        }
        if ignored > 0 {
            let cause = format!("`ignore` holds {}", count(ignored, "value"));
            let problem = Problem::new(cause, "to update one again, take it off the list");
            self.lints.push(problem.in_file(Code::Ignored, SETTINGS_FILE));
        }
    }

    /// Whether a `match` names an automation of any base.
    fn has(&self, choice: &Choice, elsewhere: &[Automation]) -> bool {
        let mut all = self.automations.iter().chain(elsewhere);
        all.any(|one| choice.picks(&one.title, &one.path))
            || elsewhere.iter().any(|one| one.may_be(choice))
    }

    /// The `match` of each entry that sets a gate for an automation that surely does not exist. It
    /// may be meant for any, so every value becomes unknown.
    pub(super) fn hold_for_lost_gates<'a>(
        &mut self,
        objects: &'a Objects,
        elsewhere: &[Automation],
        is_home: bool,
    ) -> Vec<&'a str> {
        let doubts = objects.doubts();
        // A branch that has its own objects need not have the automations of the others.
        let is_partial =
            !is_home && self.base.as_ref().is_some_and(|base| objects.are_followed_on(base));
        // Then the objects are in another repository, which was not lent.
        let is_bare = elsewhere.is_empty() && self.policies.is_empty();
        if doubts.general.is_some() || is_partial || is_bare {
            return Vec::new();
        }
        let may_exist = |choice: &Choice| {
            let name = choice.name.rsplit('/').next();
            // Only the home branch tells whether there is an implicit automation.
            self.has(choice, elsewhere)
                || (!is_home && choice.name == "default")
                || doubts.foreign.iter().any(|(_, foreign)| name == Some(*foreign))
        };
        let entries = objects.levels.automations.iter();
        let lost = entries.filter(|(choice, options)| sets_gate(options) && !may_exist(choice));
        let lost: Vec<_> = lost.map(|(choice, _)| choice.written.as_str()).collect();
        for target in self.targets.iter_mut().filter(|_| !lost.is_empty()) {
            target
                .obstacle
                .get_or_insert(Obstacle::Unknown("a gate's `match` names no automation"));
        }
        lost
    }

    /// A warning for each name in the file that fits nothing, or an error for one that is `lost`.
    /// `tree` is the one that holds the file.
    pub(super) fn unmatched(
        &self,
        levels: &Levels,
        elsewhere: &[Automation],
        lost: &[&str],
        tree: &Tree,
    ) -> Vec<Diagnostic> {
        let warn = |written: &str, cause: String, remedy: String| {
            Problem::new(cause, remedy).at(Code::UnmatchedSetting, &place_of(tree, "", written))
        };
        let mut warnings = Vec::new();
        let all = || self.automations.iter().chain(elsewhere);
        for (choice, _) in &levels.automations {
            if self.has(choice, elsewhere) {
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
                let cause = format!(
                    "`match: {written}` names no automation but sets a gate, so nothing is updated"
                );
                let place = place_of(tree, "match", written);
                warnings.push(Problem::new(cause, remedy).at(Code::InvalidGate, &place));
                continue;
            }
            let cause = format!(
                "`match: {written}` names no automation, so only its `ignore` and its limits on auto-merge are used, for all"
            );
            warnings.push(warn(written, cause, remedy));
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
                warnings.push(warn(written, cause, format!("write it {how}, or remove it")));
            }
        }
        warnings
    }
}

/// Whether they can hold a bump. Those that only lift a gate cannot.
fn sets_gate(options: &Options) -> bool {
    let Options { platforms, minimum_age, soak, together, verify, .. } = options;
    platforms.as_ref().is_some_and(|one| !one.is_off())
        || minimum_age.iter().chain(soak).any(|span| !span.length.is_zero())
        || options.is_promoted()
        || together.as_ref().is_some_and(|one| !one.0.is_empty())
        || verify.as_ref().is_some_and(|one| !one.0.is_empty())
        || !options.window_lines().is_empty()
}
