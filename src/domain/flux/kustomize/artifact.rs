//! What a source hands to a Kustomization: files of a repository, perhaps moved, and mixed with
//! files that are not at hand.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use globset::GlobSet;

use super::ignore::SourceIgnore;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::tree::{Tree, path};

pub enum Artifact {
    Repository(SourceIgnore),
    /// With the warning for what depends on its files.
    Unseen(Diagnostic),
    /// Later ones overwrite earlier ones.
    Copies(Vec<ArtifactCopy>),
}

/// A file or folder of another artifact, under a new path.
pub struct ArtifactCopy {
    pub source: Rc<Artifact>,
    pub from: String,
    pub to: String,
    /// Both are for paths in the source.
    pub only: Option<GlobSet>,
    pub except: GlobSet,
}

impl Default for Artifact {
    fn default() -> Self {
        Self::Repository(SourceIgnore::default())
    }
}

impl ArtifactCopy {
    pub fn new(source: Rc<Artifact>, from: &str, to: &str) -> Self {
        let (from, to) = (from.to_owned(), to.to_owned());
        Self { source, from, to, only: None, except: GlobSet::empty() }
    }

    fn origin_of(&self, path: &str) -> Option<String> {
        path::moved(path, &self.to, &self.from)
    }

    fn takes(&self, file: &str) -> bool {
        path::is_within(file, &self.from)
            && self.only.as_ref().is_none_or(|only| only.is_match(file))
            && !self.except.is_match(file)
    }

    /// The part of the source that ends up in a folder.
    fn part_in(&self, folder: &str) -> Option<String> {
        self.origin_of(folder)
            .or_else(|| path::is_within(&self.to, folder).then(|| self.from.clone()))
    }
}

impl Artifact {
    /// The repository's path of the file or link at `path`.
    pub fn file<'t>(&self, tree: &'t Tree, path: &str) -> Option<&'t str> {
        match self {
            Self::Repository(ignore) => {
                tree.path(path).filter(|file| ignore.rule_against(file).is_none())
            }
            Self::Unseen(_) => None,
            Self::Copies(copies) => copies.iter().rev().find_map(|copy| {
                copy.source.file(tree, &copy.origin_of(path).filter(|file| copy.takes(file))?)
            }),
        }
    }

    pub fn is_folder(&self, tree: &Tree, path: &str) -> bool {
        match self {
            Self::Repository(_) => tree.is_folder(path),
            Self::Unseen(_) => false,
            Self::Copies(copies) => copies.iter().any(|copy| match copy.origin_of(path) {
                Some(origin) => copy.source.is_folder(tree, &origin),
                None => path::is_within(&copy.to, path),
            }),
        }
    }

    /// The YAML files at or below a path, each with the repository's file that has its content.
    pub fn yaml_in<'t>(&self, tree: &'t Tree, folder: &str) -> BTreeMap<Cow<'t, str>, &'t str> {
        match self {
            Self::Repository(ignore) => {
                let own = tree.path(folder).filter(|file| path::is_yaml(file));
                let plain = tree.yaml_in(folder).chain(own).map(|file| (file, file));
                let linked = tree.linked_yaml().filter(|(link, _)| path::is_within(link, folder));
                let kept = plain.chain(linked).filter(|(at, _)| ignore.rule_against(at).is_none());
                kept.map(|(at, file)| (at.into(), file)).collect()
            }
            Self::Unseen(_) => BTreeMap::new(),
            Self::Copies(copies) => {
                let parts = copies.iter().filter_map(|copy| Some((copy, copy.part_in(folder)?)));
                let files = parts.flat_map(|(copy, part)| {
                    let all = copy.source.yaml_in(tree, &part).into_iter();
                    all.filter(|(at, _)| copy.takes(at)).filter_map(|(at, file)| {
                        Some((path::moved(&at, &copy.from, &copy.to)?.into(), file))
                    })
                });
                files.collect()
            }
        }
    }

    /// The warning if files that are not at hand may lie at or below a path.
    pub fn unseen_in(&self, path: &str) -> Option<&Diagnostic> {
        match self {
            Self::Repository(_) => None,
            Self::Unseen(warning) => Some(warning),
            Self::Copies(copies) => {
                copies.iter().find_map(|copy| copy.source.unseen_in(&copy.part_in(path)?))
            }
        }
    }

    /// The warning if one of them may overwrite the file at `path`.
    pub fn overwriter_of(&self, tree: &Tree, path: &str) -> Option<&Diagnostic> {
        let Self::Copies(copies) = self else { return self.unseen_in(path) };
        for copy in copies.iter().rev() {
            let Some(origin) = copy.origin_of(path).filter(|file| copy.takes(file)) else {
                continue;
            };
            let warning = copy.source.overwriter_of(tree, &origin);
            if warning.is_some() || copy.source.file(tree, &origin).is_some() {
                return warning;
            }
        }
        None
    }

    /// Whether it is a repository with nothing left out.
    pub fn is_unfiltered(&self) -> bool {
        matches!(self, Self::Repository(ignore) if ignore.is_empty())
    }

    /// How many copies a lookup may go through.
    pub fn size(&self) -> usize {
        let Self::Copies(copies) = self else { return 0 };
        copies.iter().fold(0, |size, copy| size.saturating_add(1 + copy.source.size()))
    }
}
