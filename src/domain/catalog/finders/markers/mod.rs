//! Finds the values that `$imagepolicy` markers point at, and their ImagePolicies.

mod binding;
mod candidates;
mod coverage;
mod fit;
mod lints;
mod read;
mod resolve;
mod roles;
mod text;

pub use fit::Neighbours;
pub use read::read;
use resolve::MarkerResolver;

use super::follow::Following;
use super::{Finder, FinderContext, Findings, FoundValue};
use crate::domain::catalog::value::ValueKey;
use crate::domain::types::diagnostic::Location;
use crate::domain::types::tree::{FileFilter, Tree};

pub struct Markers;

impl Finder for Markers {
    fn name(&self) -> &'static str {
        "markers"
    }

    fn files(&self) -> FileFilter {
        FileFilter { has_name: Following.files().has_name, words: &[read::KEY] }
    }

    fn find(&self, _: &Tree, context: &FinderContext<'_>) -> Findings {
        let mut resolver = MarkerResolver::new(context);
        context.files.iter().for_each(|(file, bytes)| resolver.add_file(file, bytes));
        resolver.finish()
    }

    fn values(&self, file: &str, bytes: &[u8]) -> Vec<(ValueKey, String)> {
        let markers = read(file, bytes).unwrap_or_default().markers;
        markers.into_iter().map(|marker| (marker.key(), marker.value.text().to_owned())).collect()
    }

    fn value_of_line(&self, location: &Location, text: &str) -> Option<FoundValue> {
        let marker = read(&location.file, text.trim().as_bytes()).ok()?.markers.pop()?;
        Some(FoundValue { location: location.clone(), ..marker.into_value() })
    }
}
