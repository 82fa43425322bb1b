//! What the kinds of write-back target have in common: the layers above a source, and values that
//! exist or are yet to be written.

use super::applications::ServedApplication;
use super::manifests::Manifests;
use super::policy::ListedImage;
use super::write_back::{SourceType, WriteTarget};
use crate::domain::catalog::missing::MissingValue;
use crate::domain::catalog::parsed_files::ParsedFiles;
use crate::domain::catalog::value::PlacedValue;
use crate::domain::flux::Objects;
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::path;
use crate::domain::yaml::{Assignment, KeyStep, Node};

/// One image of one Application, on its base branch.
pub struct TargetSearch<'a, 't> {
    pub files: &'a ParsedFiles<'t>,
    pub manifests: &'a Manifests<'a, 't>,
    pub objects: &'a Objects,
    pub application: &'a ServedApplication,
    pub image: ListedImage<'a>,
}

#[derive(Default)]
pub struct WrittenValues {
    /// The one with the tag comes first.
    pub values: Vec<(RefPart, PlacedValue)>,
    /// The values of every layer that give the image a version. The last one counts.
    pub layers: Vec<Node>,
    pub obstacle: Option<TargetObstacle>,
    pub warning: Option<Diagnostic>,
}

pub enum TargetObstacle {
    /// This value of a higher layer wins.
    Masked(Node),
    /// The version would go with this name.
    OtherImage(Node),
    /// No manifest has the image.
    Unused,
    /// The lower layers are not all in Git.
    NoCurrentValue,
}

/// What is written with a value, unless it is there already.
pub fn beside(path: &[KeyStep], value: Node) -> Assignment {
    Assignment { path: path.to_vec(), value, replaces: false }
}

impl TargetSearch<'_, '_> {
    pub fn values(&self) -> Result<WrittenValues, Diagnostic> {
        let (write_back, source) = (&self.application.write_back, &self.source()?);
        let file = || write_back.override_file.as_deref().unwrap_or_default();
        match (&write_back.target, SourceType::of(source, self.files.tree)) {
            _ if self.image.0.at("manifestTargets.plugin").is_some() => Err(self.skipped(
                "it is written for a plugin, and no plugin is run",
                "give it a kustomization or a file of values as its target",
            )),
            (WriteTarget::Kustomization(folder), _) => self.in_kustomization(folder, source),
            (WriteTarget::Values(file), _) => self.in_values(file, source),
            (WriteTarget::Override, SourceType::Helm) => self.in_parameters(file(), source),
            (WriteTarget::Override, SourceType::Kustomize) => self.in_images(file(), source),
            (WriteTarget::Override, SourceType::Other) => Err(self.skipped(
                "its source is neither a kustomization nor a chart",
                "correct the source's `path`, or add a kustomization there",
            )),
        }
    }

    /// With the override files laid over it, as Argo CD does.
    fn source(&self) -> Result<Node, Diagnostic> {
        let write_back = &self.application.write_back;
        let own = write_back.override_file.iter();
        let mut all = own
            .clone()
            .filter_map(|file| path::join(path::parent(file), ".argocd-source.yaml"))
            .chain(own.cloned());
        all.try_fold(write_back.source.clone(), |source, file| {
            let upper = self.root(&file)?.filter(Node::is_map);
            let fixed = ["repoURL", "path", "chart", "targetRevision"];
            Ok(upper.map_or(source.clone(), |upper| {
                source.overlaid(&fixed.iter().fold(upper, |all, key| all.without(key)))
            }))
        })
    }

    /// `None` if the file is missing or empty.
    pub fn root(&self, file: &str) -> Result<Option<Node>, Diagnostic> {
        if self.files.tree.exists(file) { self.files.root(file) } else { Ok(None) }
    }

    /// Whether a name in Git may be the image's. Its start may be a mirror's, or stand elsewhere.
    pub fn may_be_name(&self, written: &Node) -> bool {
        let name = written.text().and_then(|text| Parts::of(RefPart::Whole, text).name);
        name.is_none_or(|name| {
            name.contains(['{', '$']) || path::name(name) == path::name(self.image.name())
        })
    }

    pub fn text(&self, text: &str) -> Node {
        self.image.0.map([]).string(text)
    }

    pub fn skipped(&self, cause: &str, remedy: &str) -> Diagnostic {
        self.report(Code::SkippedApplication, cause, remedy)
    }

    pub fn report(&self, code: Code, cause: &str, remedy: &str) -> Diagnostic {
        let subject = format!("`{}`", self.image.policy_name(&self.application.name));
        Problem::new(cause, remedy).about(subject).at(code, &self.image.0.place())
    }

    /// The value of `file` at the path of `missing`, or else that. `start` comes before its tag.
    pub fn value(
        &self,
        file: &str,
        missing: MissingValue,
        start: &str,
    ) -> Result<PlacedValue, Diagnostic> {
        let (tree, root) = (self.files.tree, self.root(file)?);
        let file = tree.file(file).unwrap_or(file);
        let value = match root.as_ref().and_then(|root| KeyStep::find(&missing.path, root)) {
            Some(node) if node.text().is_none() => {
                Err("a map or list stands where the version belongs".to_owned())
            }
            Some(node) => self.files.value(node).map_err(str::to_owned),
            None => missing.placed(tree, file, start),
        };
        value.map_err(|why| {
            self.report(
                Code::UnsafeEdit,
                &format!("its version cannot be written in `{file}`: {why}"),
                "write the version there by hand, as a plain value",
            )
        })
    }
}
