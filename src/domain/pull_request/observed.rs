//! One of an automation's branches, with its pull requests. Without `split` there is one.

use super::branch::Branch;
use super::branch_pulls::BranchPulls;

pub struct ObservedBranch {
    pub name: String,
    pub pulls: BranchPulls,
    pub branch: Branch,
}

impl ObservedBranch {
    /// Whether a person, or a later release, keeps the bot from changing what it proposes.
    pub fn is_frozen(&self, base: &str) -> bool {
        let BranchPulls { open, foreign, newer, previous, .. } = &self.pulls;
        let is_stopped = match self.branch {
            Branch::Edited { .. } => !previous.start_over,
            Branch::Absent => open.is_some(),
            Branch::Finished { .. } | Branch::Clean { .. } => false,
        };
        is_stopped
            || foreign.is_some()
            || newer.is_some()
            || open.iter().any(|pull| pull.base != base)
    }
}
