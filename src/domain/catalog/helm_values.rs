//! The values that Helm gets for an Argo CD Application, layer by layer.

use super::parsed_files::ParsedFiles;
use crate::domain::flux::Objects;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml;
use crate::domain::yaml::Node;

/// Those of an Argo CD Application, or of the template of an ApplicationSet.
pub fn application_sources(object: &Node) -> Vec<&Node> {
    let spec = match object.text_at("kind") {
        Some("Application") => object.get("spec"),
        Some("ApplicationSet") => object.at("spec.template.spec"),
        _ => None,
    };
    let Some(spec) = spec else { return Vec::new() };
    let several = Vec::from_iter(spec.items_at("sources"));
    let single = spec.at("sourceHydrator.drySource").or(spec.get("source"));
    if several.is_empty() { Vec::from_iter(single) } else { several }
}

/// One source of an Application.
#[derive(Clone, Copy)]
pub struct ApplicationSource<'a> {
    pub tree: &'a Tree,
    pub objects: &'a Objects,
    pub application: &'a Node,
    pub source: &'a Node,
}

pub enum ValuesLayer {
    /// It may be missing or empty.
    File(String),
    /// A file of another repository.
    Elsewhere,
    /// `values` or `valuesObject`.
    Inline(Node),
    Parameters(Node),
}

impl ApplicationSource<'_> {
    /// The folder of this repository that it builds, if it builds one.
    pub fn folder(&self) -> Option<String> {
        let folder = path::clean(self.source.text_at("path")?)?;
        (self.is_here(self.source) && self.tree.is_folder(&folder)).then_some(folder)
    }

    /// Without a remote, any repository may be this one.
    fn is_here(&self, source: &Node) -> bool {
        source.get("chart").is_none()
            && self.objects.may_be_home(source.text_at("repoURL").unwrap_or_default())
    }

    /// The lowest comes first.
    pub fn layers(&self) -> Vec<ValuesLayer> {
        let in_folder = |file: &str| match file.strip_prefix('/') {
            Some(from_root) => self.folder().and(path::clean(from_root)),
            None => path::join(&self.folder()?, file),
        };
        let listed = |file: &str| match file.strip_prefix('$').and_then(|rest| rest.split_once('/'))
        {
            Some((name, file)) => {
                let mut all = application_sources(self.application).into_iter();
                let named = all.find(|source| source.text_at("ref") == Some(name))?;
                path::clean(file).filter(|_| self.is_here(named))
            }
            None => in_folder(file).filter(|_| !file.contains("://")),
        };
        let listed = self.source.items_at("helm.valueFiles").filter_map(Node::text).map(listed);
        let files = [in_folder("values.yaml")].into_iter().chain(listed);
        let mut layers = Vec::from_iter(
            files.map(|file| file.map_or(ValuesLayer::Elsewhere, ValuesLayer::File)),
        );
        // Argo CD does not merge the two.
        let text = || {
            yaml::parse_inner(self.source.at("helm.values")?)
                .ok()?
                .first()
                .map(|root| Node::clone(root))
        };
        layers.extend(
            self.source.at("helm.valuesObject").cloned().or_else(text).map(ValuesLayer::Inline),
        );
        layers.extend(self.source.at("helm.parameters").cloned().map(ValuesLayer::Parameters));
        layers
    }
}

impl ValuesLayer {
    /// What it sets, as a map.
    pub fn values(&self, files: &ParsedFiles<'_>) -> Result<Option<Node>, Diagnostic> {
        Ok(match self {
            Self::File(file) if files.tree.exists(file) => files.root(file)?,
            Self::File(_) | Self::Elsewhere => None,
            Self::Inline(values) => Some(values.clone()),
            Self::Parameters(list) => {
                let pairs = list.items().into_iter().flatten();
                let pairs = pairs.filter_map(|item| item.text_at("name").zip(item.get("value")));
                Some(pairs.fold(list.map([]), |all, (name, value)| {
                    all.with_at(&Vec::from_iter(name.split('.')), value.clone())
                }))
            }
        }
        .filter(Node::is_map))
    }
}

/// All the layers in one map, whose values keep their places. `None` if none sets anything.
pub fn merged(layers: &[ValuesLayer], files: &ParsedFiles<'_>) -> Result<Option<Node>, Diagnostic> {
    let all = layers.iter().map(|layer| layer.values(files)).collect::<Result<Vec<_>, _>>()?;
    Ok(all.into_iter().flatten().reduce(|lower, upper| lower.overlaid(&upper)))
}
