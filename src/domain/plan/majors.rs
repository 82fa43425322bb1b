//! Versions beyond the routine update. A followed value is a target twice: for its routine update,
//! and for its major one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{ChosenTag, Plan, TargetState};
use crate::domain::catalog::{Catalog, Target};
use crate::domain::policy::{FormRule, UpdateType};
use crate::domain::types::id::TargetId;

impl Catalog {
    /// For each routine target that has one, its target for majors.
    pub fn majors(&self) -> BTreeMap<TargetId, TargetId> {
        let place = |target: &Target| {
            let image = target.policy.map(|id| &self.policies[id].image);
            (target.location.clone(), target.value.offset(), image, target.value.text().to_owned())
        };
        let (majors, routine): (Vec<_>, Vec<_>) =
            self.targets.iter().partition(|target| self.is_major(target));
        let majors: BTreeMap<_, _> = majors.into_iter().map(|own| (place(own), own.id)).collect();
        let routine = routine.into_iter().filter(|_| !majors.is_empty());
        routine.filter_map(|own| Some((own.id, *majors.get(&place(own))?))).collect()
    }
}

impl Plan {
    /// Puts each major update in the place of the routine one.
    pub fn take_majors(&mut self) {
        for (routine, major) in self.catalog.majors() {
            if matches!(self.planned[major].state, TargetState::Bump { .. }) {
                self.planned[routine] = self.planned[major].clone();
            }
        }
    }

    /// For each value, a newer tag that its policy's range or filter keeps out, and that no major
    /// update stands for.
    pub fn newer_versions(&self) -> BTreeMap<TargetId, String> {
        let (majors, mut known) = (self.catalog.majors(), BTreeMap::new());
        let newer = |target: &Target| {
            let (id, resolved) = target.policy.zip(self.policy_of(target))?;
            let is_open = resolved.policy.form().is_some_and(|rule| rule.versions.is_none());
            if self.catalog.is_major(target) || (is_open && majors.contains_key(&target.id)) {
                return None;
            }
            let ChosenTag { tag, all, .. } =
                self.chosen.get(&id).filter(|_| target.parts().tag.is_some())?;
            let image = (resolved.image.path.as_str(), target.write.chart_version.is_some());
            // Many policies may share one long listing, and choose the same tag.
            let highest = known.entry((Arc::as_ptr(all), image, tag)).or_insert_with(|| {
                let form = FormRule::new(image, tag, UpdateType::Major, None);
                form.highest(all.iter().map(String::as_str))
            });
            let newer = highest.filter(|highest| resolved.policy.excludes(highest))?;
            let major =
                majors.get(&target.id).and_then(|&major| self.catalog.targets[major].policy);
            let is_major =
                major.is_some_and(|major| self.catalog.policies[major].policy.accepts(newer));
            (!is_major && target.parts().tag != Some(newer))
                .then(|| (target.id, target.write.written_tag(newer)))
        };
        self.catalog.targets.iter().filter_map(newer).collect()
    }

    /// The best tag by a target's policy, whatever the gates say.
    pub fn chosen_tag(&self, target: &Target) -> Option<String> {
        Some(target.write.written_tag(&self.chosen.get(&target.policy?)?.tag))
    }
}
