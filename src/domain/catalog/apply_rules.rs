//! Applies what `rules` ignore to every target, and warns of rules and groups that fit nothing.

use std::collections::BTreeMap;

use super::types::{Catalog, SkipReason, Target};
use crate::domain::settings::{
    ActiveSettings, IgnoredVersions, PathPattern, RuleSubject, UpdateRule, last_setting,
};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::reason::HoldReason;
use crate::domain::types::tree::Tree;

impl Catalog {
    pub(super) fn apply_rules(&mut self, settings: &ActiveSettings) {
        self.rules.clone_from(&settings.rules);
        let (free, enforced) = settings.rules.split_at(settings.own_rules.end);
        let mut joined = BTreeMap::new();
        for id in self.targets.keys() {
            let Some(subject) = self.subject(&self.targets[id]) else { continue };
            let [own, upper] = [free, enforced]
                .map(|rules| Some(last_setting(rules, subject, |rule| rule.ignore.as_ref())?.0));
            let position = match (own, upper) {
                (Some(own), Some(upper)) => *joined.entry((own, upper)).or_insert_with(|| {
                    self.rules.push(free[own].and(&enforced[upper]));
                    self.rules.len() - 1
                }),
                (Some(own), None) => own,
                (None, Some(upper)) => free.len() + upper,
                (None, None) => continue,
            };
            let (target, ignored) = (&mut self.targets[id], &self.rules[position].ignore);
            target.ignore_rule = Some(position);
            if matches!(ignored, Some(IgnoredVersions::All)) {
                target.skip_reason = Some(SkipReason::Held(HoldReason::IgnoredByRule));
            }
        }
    }

    /// The rule that says which versions a target ignores.
    pub fn ignore_rule(&self, target: &Target) -> Option<&UpdateRule> {
        self.rules.get(target.ignore_rule?)
    }

    fn subject<'a>(&'a self, target: &'a Target) -> Option<RuleSubject<'a>> {
        let resolved = &self.policies[target.policy?];
        Some(RuleSubject {
            file: &target.location.file,
            image: &resolved.image,
            image_as_written: &resolved.image_as_written,
            is_chart: target.write.chart_version.is_some(),
        })
    }

    /// A misspelt name would let through what its rule was meant to hold.
    pub(super) fn unmatched_rules(
        &self,
        settings: &ActiveSettings,
        tree: &Tree,
    ) -> Vec<Diagnostic> {
        let warn = |key, written: &str, what, remedy| {
            let problem = Problem::new(format!("`{written}` in `{key}` matches no {what}"), remedy);
            problem.at(Code::UnmatchedSetting, &settings.options.lines.of_value(key, written))
        };
        let subjects =
            Vec::from_iter(self.targets.iter().filter_map(|target| self.subject(target)));
        // The operator's are for many repositories.
        let rules = &settings.rules[settings.own_rules.clone()];
        let groups = settings.groups.0.iter().filter(|_| settings.has_own_groups);
        let patterns = rules.iter().flat_map(|rule| &rule.images);
        let images = patterns.filter(|pattern| !subjects.iter().any(|own| pattern.matches(*own)));
        let images = images.map(|pattern| {
            let remedy = "write its name as a file has it, or remove it";
            warn("rules", &pattern.written, "image or chart that is updated", remedy)
        });
        let in_rules = rules.iter().flat_map(|rule| &rule.paths).map(|path| ("rules", path));
        let in_groups = groups.flat_map(|(_, paths)| paths).map(|path| ("groups", path));
        let paths = in_rules
            .chain(in_groups)
            .filter(|(_, path)| !tree.files().any(|file| path.0.matches(file)));
        let paths = paths.map(|(key, PathPattern(glob))| {
            warn(key, &glob.written, "file", "write it from the repository's root, or remove it")
        });
        images.chain(paths).collect()
    }
}
