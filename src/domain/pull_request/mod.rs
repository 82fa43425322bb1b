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

pub use actions::{Action, Decision, Stop, revise};
pub use auto_merge::Handover;
pub use base::Base;
pub use branch::{
    Branch, is_for, is_signed, name, name as branch_name, name_on, receipt_trailer, receipts,
    sealed,
};
pub use decide::{Observed, decide};
pub use evidence::bump::{Bump, End, bumps};
pub use evidence::notes::Notes;
pub use evidence::source::{Labelled, Source, Span};
pub use evidence::{Evidence, Facts, Origin};
pub use history::{Pulls, is_from, is_own, record_of};
pub use keep::broken_file::{kept, uneditable};
pub use keep::failed_lookup::new_values;
pub use labels::receipt;
pub use proposal::{Offer, checked_by};
pub use qualify::{Readiness, Wait, objection, readiness, wish};
pub use record::{Record, hash};
pub use split::declined::{Sibling, adopt, inherit};
pub use split::names::{belongs, branches, for_image, for_major, homes, is_well_formed, parts};
pub use status::{AutoMerge, Delivery, PullLink, Verb};
pub use text::block::{Block, Merging, Notice};
pub use text::body::Body;
pub use text::lint::lint;
pub use text::markdown::{code, row};
pub use text::message::{commit_message, template_warnings};
pub use text::tables::Context;
pub use text::template_data::{Data, Edit, Image};
