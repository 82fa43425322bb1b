//! Policies that `init` guessed from a tag. A guess says nothing of tags that it does not accept, so
//! one of those is a person's choice and stays.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::types::{Catalog, SkipReason, Target};
use crate::domain::flux::{OWN_LABEL, Object, PolicySpec};
use crate::domain::policy::Rule;
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::reason::HoldReason;
use crate::domain::types::text::regex;
use regex::Regex;

impl Object<PolicySpec> {
    /// Whether `init` or `migrate` wrote it.
    pub(super) fn is_generated(&self) -> bool {
        let (key, value) = OWN_LABEL;
        self.labels.as_ref().is_some_and(|all| all.get(key).is_some_and(|by| by == value))
    }

    /// A range of another form than `init` writes is one that a person gave.
    pub(super) fn is_guessed(&self, rule: &Rule) -> bool {
        static RANGE: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?-u)^>=\d+\.\d+\.\d+(-0)?( <\d+\.0\.0(-0)?)?$"));
        self.is_generated()
            && !matches!(rule, Rule::Semver(range) if !RANGE.is_match(&range.to_string()))
    }
}

impl Catalog {
    /// Holds each such tag, and the digest and name beside it.
    pub(super) fn hold_unaccepted(&mut self) {
        let beside = |target: &Target| {
            (
                target.location.file.clone(),
                target.value.document(),
                target.value.parent(),
                target.policy_name.clone(),
            )
        };
        let mut held = BTreeSet::new();
        for target in self.targets.iter().filter(|target| target.skip_reason.is_none()) {
            let resolved = target.policy.map(|index| &self.policies[index]);
            let tag = target.parts().tag;
            let Some((resolved, tag)) = resolved.filter(|policy| policy.is_guessed).zip(tag) else {
                continue;
            };
            if resolved.policy.accepts(&tag.replace('+', "_")) {
                continue;
            }
            let cause = format!(
                "`{tag}` stays: `init` guessed {} from another tag, and it does not accept this one",
                resolved.title()
            );
            let remedy = format!(
                "run `imagebump init --write` to infer the policy anew; or, if it is as you want \
                 it, remove its label `{}`",
                OWN_LABEL.0
            );
            self.diagnostics
                .push(Problem::new(cause, remedy).at(Code::UnacceptedTag, &target.location));
            held.insert(beside(target));
        }
        for target in self.targets.iter_mut().filter(|_| !held.is_empty()) {
            if held.contains(&beside(target)) {
                target.skip_reason.get_or_insert(SkipReason::Held(HoldReason::UnacceptedTag));
            }
        }
    }
}
