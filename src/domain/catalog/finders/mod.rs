//! The sources of targets. Each is a folder that implements [`Finder`], and an entry in [`FINDERS`].

pub mod argocd;
pub mod flux_v1;
pub mod follow;
pub mod markers;
mod types;

pub use types::{
    Finder, FinderContext, Finding, Findings, FoundAutomations, FoundPolicy, FoundValue,
    InlinePolicy, Judgement,
};

use super::types::{SkipReason, Target};
pub use follow::text_values;

use super::parsed_files::each_scalar;
use super::value::ValueKey;
use crate::domain::types::diagnostic::Location;
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::tree::{FileEdit, FileFilter, Tree, path};
use crate::domain::yaml::YamlFile;

/// The first to claim a value has it.
pub static FINDERS: &[&dyn Finder] =
    &[&markers::Markers, &flux_v1::FluxV1, &argocd::ImageUpdater, &follow::Following];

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
    let mut all = Vec::from_iter(of_file(file).flat_map(|finder| finder.values(file, bytes)));
    if !path::is_yaml(file) {
        let values = str::from_utf8(bytes).ok().and_then(|text| text_values(file, text).ok());
        all.extend(
            values.into_iter().flatten().map(|value| (value.key, value.span.text().to_owned())),
        );
    } else if let Ok(source) = YamlFile::open(file, bytes) {
        each_scalar(&source, &mut |_, value| all.push((value.key, value.scalar.value)));
    }
    all
}

/// The edits that must go with one, such as that of a lock file. Or why they cannot be made.
pub fn dependent_edits(tree: &Tree, edit: &FileEdit) -> Result<Vec<FileEdit>, String> {
    of_file(&edit.file).filter_map(|finder| finder.dependent_edit(tree, edit).transpose()).collect()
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
