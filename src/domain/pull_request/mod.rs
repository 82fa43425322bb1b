//! What each branch and pull request should be, and its text.

mod actions;
mod auto_merge;
mod base;
mod branch;
mod decide;
mod evidence;
mod history;
mod holds;
mod keep;
mod labels;
mod policy_changes;
mod proposal;
mod qualify;
mod record;
mod split;
mod status;
mod text;

pub use actions::{Action, Decision, StopReason, update};
pub use auto_merge::ForgeMergeAction;
pub use base::PlannedBase;
pub use branch::{
    Branch, is_for, is_signed, name, name as branch_name, name_on, receipt_trailer, receipts,
    with_trailers,
};
pub use decide::{Observed, decide};
pub use evidence::bump::{BumpEnd, ImageBump, bumps};
pub use evidence::notes::Notes;
pub use evidence::source::{Labelled, SourceRange, SourceRepository};
pub use evidence::{Evidence, ImageFacts, ImageOrigin};
pub use history::{BranchPulls, is_from, is_own, record_of};
pub use keep::broken_file::{kept, uneditable};
pub use keep::failed_lookup::new_values;
pub use labels::receipt;
pub use proposal::{Proposal, checked_by};
pub use qualify::{Readiness, Wait, objection, readiness, wish};
pub use record::{Record, hash};
pub use split::declined::{OtherBranchRecord, inherit, merge_declined};
pub use split::names::{
    belongs, branch_for_policy, branches, for_image, for_major, is_well_formed, parts,
};
pub use status::{AutoMerge, BranchAction, BranchStatus, PullLink};
pub use text::block::{BodyBlock, Merging, Notice};
pub use text::body::Body;
pub use text::lint::lint;
pub use text::markdown::{code, row};
pub use text::message::{commit_message, template_warnings};
pub use text::tables::BodyContext;
#[cfg(test)]
pub use text::template_data::{TemplateData, TemplateEdit, TemplateImage};
