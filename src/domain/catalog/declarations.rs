//! What a catalog is built under, besides its own tree. It may come from another branch.

use std::collections::BTreeMap;

use super::automations;
use super::automations::Automation;
use super::finders::argocd::Applications;
use crate::domain::flux::Objects;
use crate::domain::settings::ActiveSettings;
use crate::domain::types::diagnostic::{Diagnostic, Location};

#[derive(Default)]
pub struct Declarations {
    pub objects: Objects,
    pub applications: Applications,
    pub settings: ActiveSettings,
}

impl Declarations {
    /// The automations of every base, and why those are left out whose base is unknown.
    pub(super) fn automations(&self, home: Option<&str>) -> (Vec<Automation>, Vec<Diagnostic>) {
        let (mut all, faults) = automations::collect(&self.objects, home);
        all.extend(self.applications.automations(home));
        (all, faults)
    }

    /// The branches that automations update, other than `home`, which holds these declarations; each
    /// with the place of one such automation.
    pub fn other_bases(&self, home: &str) -> BTreeMap<String, Location> {
        let all = self.automations(Some(home)).0.into_iter();
        let elsewhere = all
            .filter(|automation| !automation.suspended && automation.base.as_deref() != Some(home));
        elsewhere.filter_map(|automation| automation.base.zip(automation.location)).collect()
    }
}
