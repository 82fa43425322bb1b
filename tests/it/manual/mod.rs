//! The manual: its generated pages, its examples and its links.

mod generated;
mod markdown;
mod settings_page;

use std::fs;
use std::path::{Path, PathBuf};

/// A file of this project.
fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

fn read(file: &str) -> String {
    fs::read_to_string(path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
}
