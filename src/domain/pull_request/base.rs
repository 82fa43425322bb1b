//! A base branch with its plan.

use super::holds::BaseHolds;
use crate::domain::plan::Plan;
use crate::domain::types::id::AutomationId;
use crate::domain::types::tree::Tree;

/// A base branch and the plan for it.
pub struct PlannedBase<'a> {
    pub name: &'a str,
    pub commit: &'a str,
    pub tree: &'a Tree,
    pub plan: &'a Plan,
    pub holds: &'a BaseHolds,
    /// The other branches that the plan may rest on: the one with the settings, and other bases.
    pub inputs: &'a [&'a str],
}

impl<'a> PlannedBase<'a> {
    /// Why nothing is written or merged now for the automation with this index.
    pub fn pause(&self, index: AutomationId) -> Option<&'a str> {
        match &self.plan.catalog.automations[index] {
            automation if automation.broken => Some("its `update.path` does not exist; correct it"),
            automation if automation.suspended => {
                Some("it is suspended; remove its `suspend: true` to go on")
            }
            _ => self.plan.closed(index),
        }
    }
}
