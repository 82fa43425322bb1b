//! A repository's own `.imagebump.yaml`.

use serde::Deserialize;

use super::file;
use crate::diagnostic::Diagnostic;
use crate::tree::Tree;

const FILE: &str = ".imagebump.yaml";

/// It has no keys. One that is not understood could be meant to hold an update back, so it is
/// refused rather than ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RepositorySettings {}

pub fn check(tree: &Tree) -> Result<(), Diagnostic> {
    let Some((_, Ok(bytes))) = tree.yaml().find(|(file, _)| *file == FILE) else { return Ok(()) };
    let remedy =
        "remove the key, or upgrade imagebump: this release has no settings for a repository";
    file::parse::<RepositorySettings>(FILE, bytes, remedy).map(drop)
}
