//! What the bot's branches offer already, as the planner needs it.

use std::collections::{BTreeMap, BTreeSet};

use super::together;
use crate::domain::catalog::{Catalog, SkipReason, ValueKey};
use crate::domain::gates::Purpose;
use crate::domain::policy::Parts;
use crate::domain::types::id::PolicyId;
use crate::domain::types::image::is_tag;
use crate::domain::types::reason::HoldReason;

#[derive(Default)]
pub struct Offered {
    pub purpose: Purpose,
    pub receipts: BTreeSet<String>,
    /// The new values as the files have them, by their targets' keys.
    pub values: BTreeMap<ValueKey, BTreeSet<String>>,
}

impl Offered {
    /// The tags of each policy that has an offer. One that offers only a digest has no tags.
    pub fn tags(&self, catalog: &Catalog) -> BTreeMap<PolicyId, BTreeSet<String>> {
        let mut tags = BTreeMap::<_, BTreeSet<_>>::new();
        let open = catalog.targets.iter().filter(|target| target.skip_reason.is_none());
        for target in open.filter(|_| !self.values.is_empty()) {
            if let Some((policy, values)) = target.policy.zip(self.values.get(&target.key)) {
                let tag =
                    |value: String| Some(Parts::of(target.part, &value).tag?.replace('+', "_"));
                let own = values.iter().filter_map(|value| tag(target.value.read(value)?));
                tags.entry(policy).or_default().extend(own.filter(|tag| is_tag(tag)));
            }
        }
        tags
    }
}

/// Holds every value that neither has one of these policies nor moves `together` with one.
pub fn focus(catalog: &mut Catalog, is_wanted: impl Fn(PolicyId) -> bool) {
    for set in together::sets(catalog) {
        let members = || set.iter().flatten().copied();
        if !members().any(|at| catalog.targets[at].policy.is_some_and(&is_wanted)) {
            for at in members() {
                catalog.targets[at]
                    .skip_reason
                    .get_or_insert(SkipReason::Held(HoldReason::NotOffered));
            }
        }
    }
}
