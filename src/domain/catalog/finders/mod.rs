//! The sources of targets. Each is a folder that implements [`Finder`], and an entry in [`FINDERS`].

pub mod flux_v1;
pub mod markers;
mod types;

pub use types::{
    Finder, FinderContext, Finding, Findings, FoundAutomations, FoundPolicy, FoundValue,
    InlinePolicy, Judgement,
};

use super::types::{SkipReason, Target};
use super::value::ValueKey;
use crate::domain::types::diagnostic::Location;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::tree::FileFilter;

/// The first to claim a value has it.
pub static FINDERS: &[&dyn Finder] = &[&markers::Markers, &flux_v1::FluxV1];

/// The files that a tree must hold for all finders.
pub fn files() -> Vec<FileFilter> {
    FINDERS.iter().map(|finder| finder.files()).collect()
}

/// Whether any finder looks for values in a file of this name.
pub fn reads(file: &str) -> bool {
    of_file(file).next().is_some()
}

fn of_file(file: &str) -> impl Iterator<Item = &'static dyn Finder> {
    FINDERS.iter().copied().filter(move |finder| (finder.files().has_name)(file))
}

/// The key and text of each value that could be a target, in an order that an edit of values
/// keeps. Empty if the file does not parse.
pub fn values(file: &str, bytes: &[u8]) -> Vec<(ValueKey, String)> {
    of_file(file).flat_map(|finder| finder.values(bytes)).collect()
}

/// The target of a line that is read alone, because its file does not parse. It is in no catalog,
/// so the caller must give it an id if it compares it with others.
pub fn target_of_line(location: &Location, text: &str) -> Option<Target> {
    of_file(&location.file).find_map(|finder| {
        let value = finder.value_of_line(location, text)?;
        let skip_reason = Some(SkipReason::Unknown(UnknownReason::UnreadableFile));
        Some(Target { skip_reason, ..value.into_target(finder.name()) })
    })
}
