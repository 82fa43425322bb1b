//! The manual: its generated pages, its examples and its links.

mod examples;
mod generated;
mod guides;
mod links;
mod markdown;
mod reader;
mod recipes;
mod settings_page;

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// A file of this project.
fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

fn read(file: &str) -> String {
    fs::read_to_string(path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
}

/// The project's own files: not what is built, and not the inputs of test cases.
fn files() -> Vec<String> {
    let name = |entry: &DirEntry| {
        entry.path().strip_prefix(path("")).unwrap().to_str().unwrap().to_owned()
    };
    let is_own = |entry: &DirEntry| ![".git", "target", "tests/cases"].contains(&&*name(entry));
    let entries = WalkDir::new(path("")).sort_by_file_name().into_iter().filter_entry(is_own);
    let files = entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(|entry| name(&entry)).collect()
}

fn pages() -> Vec<String> {
    files().into_iter().filter(|file| file.ends_with(".md")).collect()
}
