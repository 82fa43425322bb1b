//! Whether an automation that was not found is really gone.

use super::Objects;
use crate::domain::flux::kind::ObjectKind;

/// What may hide an automation of this repository.
#[derive(Default)]
pub struct BlindSpots<'a> {
    /// Why any automation may be hidden.
    pub general: Option<&'static str>,
    /// Namespace and name of those that seem to be another repository's, as all would after this
    /// one has moved.
    pub foreign: Vec<(&'a str, &'a str)>,
}

impl BlindSpots<'_> {
    pub fn and(mut self, other: Self) -> Self {
        self.general = self.general.or(other.general);
        self.foreign.extend(other.foreign);
        self
    }
}

impl Objects {
    pub fn blind_spots(&self) -> BlindSpots<'_> {
        let (foreign, own): (Vec<_>, Vec<_>) =
            self.automations.iter().partition(|automation| automation.is_foreign());
        let foreign = foreign
            .into_iter()
            .map(|automation| &automation.id)
            .chain(&self.from_other_policy_repos);
        let reasons = [
            (self.has_skipped_files, "a YAML file or link is not read"),
            (self.incomplete.contains(&ObjectKind::Source), "a GitRepository cannot be read"),
            (self.is_damaged, "part of a cluster cannot be read"),
            (self.may_hide_automation(), "an automation cannot be read, or its base is unknown"),
            (
                own.iter()
                    .map(|automation| &automation.id)
                    .chain(foreign.clone())
                    .any(|id| id.has_variable()),
                "an automation's name has an unknown variable",
            ),
        ];
        BlindSpots {
            general: reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason)),
            foreign: foreign
                .map(|id| (id.namespace.as_deref().unwrap_or_default(), id.name.as_str()))
                .collect(),
        }
    }
}
