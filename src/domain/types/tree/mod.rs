//! A read-only set of files, from a folder or a commit.

mod limits;
pub mod path;

use std::collections::{BTreeMap, BTreeSet};

pub use limits::{FileContent, FileFilter, LoadLimits, MAX_FILE};

use super::diagnostic::{Code, Diagnostic, Problem};
use super::text::Encoding;

const MAX_LINKS: usize = 8;

/// Every path of a repository, and the content of its YAML files and of others that matter.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    yaml: BTreeMap<String, FileContent>,
    /// The files of other formats in which a finder looks for values.
    other_formats: BTreeMap<String, FileContent>,
    /// Other files that were asked for.
    referenced_files: BTreeMap<String, FileContent>,
    /// Symbolic links with a YAML name, and where each points.
    links: BTreeMap<String, String>,
    /// YAML files whose name is not UTF-8, as near as text comes to it.
    misnamed: Vec<String>,
    paths: BTreeSet<String>,
    folders: BTreeSet<String>,
    /// The symbolic links with any other name.
    other_links: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct FileEdit {
    pub file: String,
    pub old: String,
    pub new: String,
    pub encoding: Encoding,
}

impl Tree {
    pub fn add_path(&mut self, path: &str) {
        self.paths.insert(path.to_owned());
    }

    pub fn add_folder(&mut self, path: &str) {
        self.add_path(path);
        self.folders.insert(path.to_owned());
    }

    pub fn add_referenced_file(&mut self, path: &str, content: FileContent) {
        self.referenced_files.insert(path.to_owned(), content);
    }

    /// Adds a file in which a finder looks for values, or one that cannot be read and may hide such.
    pub fn add_file(&mut self, path: &str, content: FileContent) {
        self.add_path(path);
        let files = if path::is_yaml(path) { &mut self.yaml } else { &mut self.other_formats };
        files.insert(path.to_owned(), content);
    }

    pub fn add_yaml(&mut self, path: &str, content: FileContent) {
        self.add_path(path);
        self.yaml.insert(path.to_owned(), content);
    }

    pub fn add_link(&mut self, path: &str, target: String) {
        self.add_path(path);
        self.links.insert(path.to_owned(), target);
    }

    pub fn add_other_link(&mut self, path: &str) {
        self.other_links.insert(path.to_owned());
    }

    pub fn add_misnamed(&mut self, path: &str) {
        self.misnamed.extend(path::is_yaml(path).then(|| path.to_owned()));
    }

    /// The YAML files, in path order.
    pub fn yaml(&self) -> impl Iterator<Item = (&str, Result<&[u8], &Problem>)> {
        self.yaml.iter().map(|(path, content)| (path.as_str(), content.bytes()))
    }

    /// The files of all formats, less the large ones in which a search found nothing to update.
    pub fn updatable(&self) -> impl Iterator<Item = (&str, Result<&[u8], &Problem>)> {
        let files = self
            .yaml
            .iter()
            .chain(&self.other_formats)
            .filter(|(_, content)| content.idle().is_none());
        files.map(|(path, content)| (path.as_str(), content.bytes()))
    }

    /// The size of the files that are loaded for the finders.
    pub fn held(&self) -> u64 {
        self.updatable().map(|(_, bytes)| bytes.map_or(0, <[u8]>::len) as u64).sum()
    }

    /// The YAML files below a folder, in path order.
    pub fn yaml_in(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = if folder == path::ROOT { String::new() } else { format!("{folder}/") };
        let from = self.yaml.range(prefix.clone()..);
        from.map(|(path, _)| path.as_str()).take_while(move |path| path.starts_with(&prefix))
    }

    /// The paths that start with a text, in order.
    pub fn paths_from<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        self.paths
            .range(start.to_owned()..)
            .map(String::as_str)
            .take_while(move |path| path.starts_with(start))
    }

    /// The content of a YAML file or companion.
    pub fn bytes(&self, path: &str) -> Option<Result<&[u8], &Problem>> {
        self.content(path).map(FileContent::bytes)
    }

    /// What to search for Flux objects: the file, or an excerpt if it is too large. `None` if it
    /// could hold anything.
    pub fn searchable(&self, path: &str) -> Option<&[u8]> {
        match self.content(self.file(path)?)? {
            FileContent::Loaded(bytes, _) | FileContent::Searched { excerpt: bytes, .. } => {
                Some(bytes)
            }
            FileContent::Unknown(_) => None,
        }
    }

    fn content(&self, path: &str) -> Option<&FileContent> {
        [&self.yaml, &self.other_formats, &self.referenced_files]
            .into_iter()
            .find_map(|files| files.get(path))
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        str::from_utf8(self.bytes(path)?.ok()?).ok()
    }

    pub fn encoding(&self, path: &str) -> Encoding {
        match self.content(path) {
            Some(FileContent::Loaded(_, encoding)) => *encoding,
            _ => Encoding::default(),
        }
    }

    /// The edit that gives a file this text. One that does not exist counts as empty.
    pub fn edit(&self, file: &str, new: String) -> FileEdit {
        let old = self.text(file).unwrap_or_default().to_owned();
        FileEdit { file: file.to_owned(), old, new, encoding: self.encoding(file) }
    }

    /// Every file, and every link with a YAML name.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.paths.difference(&self.folders).map(String::as_str)
    }

    /// Those of [`Self::files`] whose content was not asked for.
    pub fn unloaded(&self) -> impl Iterator<Item = &str> {
        self.files().filter(|file| self.content(file).is_none())
    }

    /// The tree's own copy of the path of a file or link.
    pub fn path(&self, path: &str) -> Option<&str> {
        self.paths.get(path).filter(|_| !self.is_folder(path)).map(String::as_str)
    }

    /// The same, but a link stands for the YAML file that it leads to.
    pub fn file(&self, path: &str) -> Option<&str> {
        let mut path = self.path(path)?;
        for _ in 0..MAX_LINKS {
            let Some(target) = self.links.get(path) else { return Some(path) };
            path = self
                .paths
                .get(&path::join(path::parent(path), target)?)
                .filter(|to| path::is_yaml(to))?;
        }
        None
    }

    /// Each link that leads to a YAML file of this tree, with that file.
    pub fn linked_yaml(&self) -> impl Iterator<Item = (&str, &str)> {
        self.links.keys().filter_map(|link| Some((link.as_str(), self.file(link)?)))
    }

    pub fn is_behind_link(&self, path: &str) -> bool {
        let mut steps = path::ancestors(path).chain([path]);
        steps.any(|step| self.other_links.contains(step) || self.links.contains_key(step))
    }

    pub fn is_folder(&self, path: &str) -> bool {
        path == path::ROOT || self.folders.contains(path)
    }

    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.folders.iter().map(String::as_str)
    }

    /// Whether a file or folder has this cleaned path. A link to a folder is none, nor is a submodule.
    pub fn exists(&self, path: &str) -> bool {
        path == path::ROOT || self.paths.contains(path)
    }

    /// A warning or note for each YAML file that is not read.
    pub fn skipped(&self) -> impl Iterator<Item = Diagnostic> {
        let misnamed = self.misnamed.iter().map(|file| {
            Problem::new("the file is not read, because its name is not UTF-8", "rename it")
                .in_file(Code::SkippedFile, file)
        });
        let large = self.yaml.iter().chain(&self.other_formats).filter_map(|(file, content)| {
            let cause = format!("{}; a search found no marker in it", content.idle()?.cause);
            Some(Problem::new(cause, "if it gets one, split it").in_file(Code::LargeFile, file))
        });
        misnamed.chain(large).chain(self.skipped_links())
    }

    /// The file system never follows a link for us, so only one to a YAML file of this tree works.
    fn skipped_links(&self) -> impl Iterator<Item = Diagnostic> {
        self.links.iter().filter(|(link, _)| self.file(link).is_none()).map(|(link, target)| {
            Problem::new(
                format!("this symbolic link to `{target}` is not followed"),
                "if it has markers or image objects, replace the link with the file",
            )
            .in_file(Code::SkippedFile, link)
        })
    }
}

impl FileContent {
    fn bytes(&self) -> Result<&[u8], &Problem> {
        match self {
            Self::Loaded(bytes, _) => Ok(bytes),
            Self::Searched { problem, .. } | Self::Unknown(problem) => Err(problem),
        }
    }

    /// Why it is not read, if it is known to have no value to update.
    fn idle(&self) -> Option<&Problem> {
        match self {
            Self::Searched { problem, has_targets: false, .. } => Some(problem),
            _ => None,
        }
    }
}
