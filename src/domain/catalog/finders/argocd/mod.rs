//! Finds the values that Argo CD Image Updater would write, by its annotations and objects.

mod annotations;
mod applications;
mod claims;
mod generators;
mod helm;
mod kustomize;
mod manifests;
mod policy;
mod sets;
mod target;
mod updaters;
mod write_back;

pub use applications::Applications;
pub use generators::referenced_files;

use super::{Finder, FinderContext, Findings};
use crate::domain::types::tree::{FileFilter, Tree, path};

/// The namespace of its policies and automations, and the one that Argo CD is taken to run in.
const NAMESPACE: &str = "argocd";
/// Its API group, and what its annotations start with.
const GROUP: &str = "argocd-image-updater.argoproj.io/";
/// The same in the path of a JSON patch.
const ESCAPED_GROUP: &str = "argocd-image-updater.argoproj.io~1";

pub struct ImageUpdater;

impl Finder for ImageUpdater {
    fn name(&self) -> &'static str {
        NAMESPACE
    }

    fn files(&self) -> FileFilter {
        FileFilter { has_name: path::is_yaml, words: &[GROUP, ESCAPED_GROUP] }
    }

    fn find(&self, tree: &Tree, context: &FinderContext<'_>) -> Findings {
        claims::findings(tree, context)
    }
}
