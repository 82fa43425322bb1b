//! Reads the operator's `defaults` and `enforce`.

use std::path::Path;
use std::sync::Arc;

use crate::domain::settings::{OperatorLayer, RepositorySettings};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::tree::{FileContent, Tree};

/// The files that its gates name are below `folder`, so that no repository can replace a key.
pub fn load(
    key: &str,
    settings: Option<&RepositorySettings>,
    folder: &Path,
) -> Result<Option<Arc<OperatorLayer>>, Problem> {
    let Some(settings) = settings else { return Ok(None) };
    let read = |files: Vec<&str>| {
        let mut tree = Tree::default();
        for file in files {
            let bytes = crate::sys::folder::read_settings(&folder.join(file)).map_err(|error| {
                Problem::new(
                    format!("`{file}` cannot be read: {error}"),
                    "give its path from the folder of this file, or the key as text",
                )
            })?;
            tree.add_referenced_file(file, FileContent::of(bytes));
        }
        Ok(tree)
    };
    let layer = OperatorLayer::new(settings.clone(), read);
    let layer = layer.and_then(|layer| {
        if key == "enforce" { layer.check_enforceable().map(|()| layer) } else { Ok(layer) }
    });
    layer.map(|layer| Some(layer.into())).map_err(|problem| problem.about(format!("`{key}`")))
}
