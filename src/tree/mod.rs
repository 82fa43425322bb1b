//! A read-only set of files, from a folder or a commit.

pub mod folder;
pub mod path;

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::{Code, Diagnostic, Problem};

/// Every path of a repository, and the content of its YAML files.
#[derive(Debug, Default)]
pub struct Tree {
    /// A file that could not be read has the reason in place of its content.
    yaml: BTreeMap<String, Result<Vec<u8>, Problem>>,
    /// Symbolic links with a YAML name, and where each points.
    links: BTreeMap<String, String>,
    /// YAML files whose name is not UTF-8, as near as text comes to it.
    misnamed: Vec<String>,
    paths: BTreeSet<String>,
}

impl Tree {
    pub fn add_path(&mut self, path: &str) {
        self.paths.insert(path.to_owned());
    }

    pub fn add_yaml(&mut self, path: &str, content: Result<Vec<u8>, Problem>) {
        self.add_path(path);
        self.yaml.insert(path.to_owned(), content);
    }

    pub fn add_link(&mut self, path: &str, target: String) {
        self.add_path(path);
        self.links.insert(path.to_owned(), target);
    }

    pub fn add_misnamed(&mut self, path: &str) {
        self.misnamed.push(path.to_owned());
    }

    /// The YAML files, in path order.
    pub fn yaml(&self) -> impl Iterator<Item = (&str, Result<&[u8], &Problem>)> {
        self.yaml.iter().map(|(path, content)| (path.as_str(), content.as_deref()))
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        str::from_utf8(self.yaml.get(path)?.as_deref().ok()?).ok()
    }

    /// Whether a file or folder has this cleaned path. A link to a folder is none, nor is a submodule.
    pub fn exists(&self, path: &str) -> bool {
        path == path::ROOT || self.paths.contains(path)
    }

    /// A warning for each YAML file that is not read.
    pub fn skipped(&self) -> impl Iterator<Item = Diagnostic> {
        let misnamed = self.misnamed.iter().map(|file| {
            Problem::new("the file is not read, because its name is not UTF-8", "rename it")
                .in_file(Code::SkippedFile, file)
        });
        misnamed.chain(self.skipped_links())
    }

    /// Links are never followed. One to a YAML file of this tree loses nothing by that, because
    /// the file is read under its own name.
    fn skipped_links(&self) -> impl Iterator<Item = Diagnostic> {
        self.links.iter().filter_map(|(link, target)| {
            let inside = path::clean(&format!("{}/{target}", path::parent(link)))
                .filter(|_| !target.starts_with('/'))
                .is_some_and(|to| self.yaml.contains_key(&to) || self.links.contains_key(&to));
            (!inside).then(|| {
                Problem::new(
                    format!("this symbolic link to `{target}` is not followed"),
                    "if it has markers or image objects, replace the link with the file",
                )
                .in_file(Code::SkippedFile, link)
            })
        })
    }
}
