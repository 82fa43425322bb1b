//! What to do about a merge that the forge would make by itself.

use super::record::{Record, hash};
use crate::domain::types::text::fingerprint;

/// What a record's `autoMerge` says.
#[derive(Clone, Copy, PartialEq)]
pub enum ForgeMergeAction {
    None,
    /// The forge may have been asked to merge it.
    Unsure,
    /// The bot has put it in the queue.
    Queued,
    /// A person or the forge has undone that, which stands until the branch is rebuilt.
    Stopped,
}

pub const STOPPED: &str = "it was taken out of the merge queue, or its auto-merge was turned off; \
                           merge it by hand, or wait for the next update";

impl ForgeMergeAction {
    pub fn of(record: &Record) -> Self {
        let known = [Self::None, Self::Queued, Self::Stopped];
        known.into_iter().find(|action| action.noted() == record.auto_merge).unwrap_or(Self::Unsure)
    }

    /// Whether release 0.1.0 noted that the forge had turned auto-merge on for this commit.
    pub fn was_turned_on(record: &Record, commit: &str) -> bool {
        record.auto_merge == Some(fingerprint(["on", commit], 8))
    }

    pub fn noted(self) -> Option<String> {
        match self {
            Self::None => None,
            Self::Unsure => Some(hash("")),
            Self::Queued => Some(hash("queued")),
            Self::Stopped => Some(hash("stopped")),
        }
    }
}
