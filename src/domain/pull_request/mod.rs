//! What each branch and pull request should be, and its text.

mod actions;
mod auto_merge;
mod base;
mod branch;
mod decide;
mod evidence;
mod forge_merge;
mod history;
mod holds;
mod keep;
pub mod labels;
mod observed;
mod orphans;
mod owner;
mod policy_changes;
mod proposal;
mod qualify;
mod record;
mod split;
mod status;
mod text;

pub use actions::{Action, Decision, StopReason};
pub use auto_merge::MergeCandidate;
pub use base::PlannedBase;
pub use branch::{
    Branch, branch_name, built_on, is_owned_by, name_on, receipt_trailer, receipts, with_trailers,
};
pub use decide::{Observed, decide};
pub use evidence::bump::{BumpEnd, ImageBump, bumps};
pub use evidence::notes::Notes;
pub use evidence::source::{Labelled, SourceRange, SourceRepository};
pub use evidence::{Evidence, ImageFacts, ImageOrigin};
pub use forge_merge::ForgeMergeAction;
pub use history::{BranchPulls, OpenPulls, record_of};
pub use keep::broken_file::kept;
pub use keep::failed_lookup::new_values;
pub use observed::ObservedBranch;
pub use orphans::LiveAutomations;
pub use owner::BranchOwner;
pub use proposal::Proposal;
pub use qualify::{Readiness, Wait, objection, readiness};
pub use record::{Record, hash};
pub use split::bumps::AutomationBumps;
pub use split::declined::{OtherBranchRecord, inherit, merge_declined};
pub use split::names::{branches, parts};
pub use split::queue::{BranchQueue, QueuedBranch};
pub use status::{AutoMerge, BranchAction, BranchStatus, PullLink};
pub use text::body::Body;
pub use text::lint::lint;
pub use text::markdown::{code, row};
pub use text::message::{commit_message, template_warnings};
pub use text::tables::BodyContext;
#[cfg(test)]
pub use text::template_data::{TemplateData, TemplateEdit, TemplateImage};
