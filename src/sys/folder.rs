//! Reads a tree from a folder.

use std::io::Read;
use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

use crate::domain::catalog::finders;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::Encoding;
use crate::domain::types::tree::{FileContent, LoadLimits, MAX_FILE, Tree, path};

/// Fails only if `root` itself cannot be read.
pub fn read(root: &Path) -> Result<Tree, Problem> {
    fs::read_dir(root).map_err(|error| {
        Problem::new(
            format!("cannot read the folder `{}`: {error}", root.display()),
            "give the folder that holds the repository",
        )
    })?;
    let (mut tree, mut files) = (Tree::default(), Vec::new());
    let walk = WalkDir::new(root).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let name = relative(root, error.path().unwrap_or(root));
                tree.add_yaml(&name, unreadable(io::Error::from(error).kind().into()));
                continue;
            }
        };
        let (name, kind) = (relative(root, entry.path()), entry.file_type());
        if kind.is_symlink() && !path::is_yaml(&name) {
            tree.add_other_link(&name);
            continue;
        }
        if kind.is_dir() {
            tree.add_folder(&name);
        } else if !finders::reads(&name) || !(kind.is_file() || kind.is_symlink()) {
            tree.add_path(&name);
        } else if root.join(&name) != entry.path() {
            tree.add_misnamed(&name);
        } else if kind.is_symlink() {
            let target = fs::read_link(entry.path()).unwrap_or_default();
            tree.add_link(&name, target.to_string_lossy().into_owned());
        } else {
            files.push(name);
        }
    }
    for (file, content) in files.iter().zip(contents(root, &files, 0)) {
        tree.add_file(file, content);
    }
    Ok(tree)
}

/// Adds the content of files that are not YAML.
pub fn add_referenced_files(root: &Path, tree: &mut Tree, files: &[String]) {
    for (file, content) in files.iter().zip(contents(root, files, tree.held())) {
        tree.add_referenced_file(file, content);
    }
}

fn contents(root: &Path, files: &[String], held: u64) -> Vec<FileContent> {
    let size = |file: &String| match fs::symlink_metadata(root.join(file))? {
        metadata if metadata.is_file() => Ok(metadata.len()),
        _ => Err(io::Error::other("it is not a plain file")),
    };
    let sizes: Vec<_> = files.iter().map(size).collect();
    let mut limits = LoadLimits::new(sizes.iter().flatten().copied(), held, finders::files());
    let mut read = |file: &str, size: io::Result<u64>| match limits.open(file, size?) {
        Ok(mut reading) => {
            io::copy(&mut fs::File::open(root.join(file))?, &mut reading)?;
            Ok(limits.close(reading))
        }
        Err(unread) => Ok(unread),
    };
    files
        .iter()
        .zip(sizes)
        .map(|(file, size)| read(file, size).unwrap_or_else(unreadable))
        .collect()
}

fn relative(root: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(root).unwrap_or(path).iter();
    parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn unreadable(error: io::Error) -> FileContent {
    let remedy = "give this user the right to read it";
    FileContent::Unknown(Problem::new(format!("cannot be read: {error}"), remedy))
}

/// A settings file or pipe, unless it is too large. UTF-16 is turned into UTF-8, as in a tree.
pub fn read_settings(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if fs::File::open(path)?.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_FILE >> 20)));
    }
    Ok(Encoding::decode(bytes).0)
}
