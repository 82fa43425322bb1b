//! A kustomization file, and what a Flux Kustomization adds to one.

use std::collections::HashSet;

use super::build::Build;
use super::files::Files;
use super::patch::{Patch, PatchList};
use super::resource::Resource;
use super::{generator, unread};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::{Node, documents_of, mentions};

const LISTS: [&str; 13] = [
    "configurations",
    "resources",
    "bases",
    "components",
    "configMapGenerator",
    "secretGenerator",
    "patchesStrategicMerge",
    "patches",
    "patchesJson6902",
    "labels",
    "replacements",
    "transformers",
    "vars",
];

/// Entries are scalars that hold a path.
#[derive(Clone, Default)]
pub struct Overlay {
    /// The file's own map, for the fields that Flux does not add to.
    pub file: Option<Node>,
    pub resources: Vec<Node>,
    pub components: Vec<Node>,
    /// Those that come before the namespace, names and labels, in order.
    pub patches: Vec<Patch>,
    pub late_patches: Vec<Patch>,
    pub namespace: Option<Node>,
    pub prefix: Option<Node>,
    pub suffix: Option<Node>,
    /// The file cannot be read, so its resources are a guess and the rest is unknown.
    pub fault: Option<Diagnostic>,
}

impl Overlay {
    /// `None` if the file holds Kubernetes objects, such as a Flux Kustomization.
    pub fn read(
        tree: &Tree,
        file: &str,
        shown: &str,
        content: Result<&[u8], &Problem>,
    ) -> Option<Self> {
        let bytes = tree.searchable(file).unwrap_or_default();
        let content =
            content.map_err(|problem| problem.clone().in_file(Code::UnreadableFile, shown));
        let documents = match content.and_then(|bytes| documents_of(shown, bytes)) {
            Ok(documents) => documents,
            Err(_) if mentions(bytes, "sourceRef") && !mentions(bytes, "resources") => return None,
            Err(error) => return Some(Self::guessed(tree, file, shown, bytes, error)),
        };
        let Some(root) = documents.iter().find(|root| !root.is_null()) else {
            return Some(Self::default());
        };
        if ObjectKind::of(root).is_some() {
            return None;
        }
        Some(match misshapen(root) {
            Some(error) => Self::guessed(tree, file, shown, bytes, error),
            None => Self { file: Some(Node::clone(root)), ..Self::of(root, "namespace", false) },
        })
    }

    fn of(map: &Node, namespace_key: &str, of_flux: bool) -> Self {
        let patches =
            |key, field| map.items_at(key).map(move |entry| Patch::read(entry, field, of_flux));
        let filled = |key| map.text_at(key).and(map.get(key)).cloned();
        Self {
            resources: map.items_at("resources").chain(map.items_at("bases")).cloned().collect(),
            components: map.items_at("components").cloned().collect(),
            patches: patches("patchesStrategicMerge", PatchList::StrategicMerge)
                .chain(patches("patches", PatchList::Patches))
                .collect(),
            late_patches: patches("patchesJson6902", PatchList::Json6902).collect(),
            namespace: filled(namespace_key),
            prefix: filled("namePrefix"),
            suffix: filled("nameSuffix"),
            ..Self::default()
        }
    }

    fn guessed(tree: &Tree, file: &str, shown: &str, bytes: &[u8], error: Diagnostic) -> Self {
        let (at, folder) = (Node::blank(shown, error.line.unwrap_or(1)), path::parent(file));
        let mut words = unread::paths(bytes);
        words.retain(|word| {
            path::join(folder, word)
                .is_some_and(|to| tree.exists(&to) && !path::is_within(file, &to))
        });
        let resources = words.into_iter().map(|word| at.string(word)).collect();
        Self { resources, fault: Some(error), ..Self::default() }
    }

    /// From the `spec` of a Flux Kustomization.
    pub fn of_flux(spec: &Node) -> Self {
        Self { resources: Vec::new(), ..Self::of(spec, "targetNamespace", true) }
    }

    pub fn changes_nothing(&self) -> bool {
        let names = [&self.namespace, &self.prefix, &self.suffix];
        !self.has_changes() && names.iter().all(|name| name.is_none())
    }

    /// Whether it has patches or components.
    pub fn has_changes(&self) -> bool {
        self.components.len() + self.patches.len() + self.late_patches.len() > 0
    }

    pub fn without_changes(&self) -> Self {
        let (components, patches, late_patches) = Default::default();
        Self { components, patches, late_patches, ..self.clone() }
    }

    /// What its patches say of the objects of a build that is not at hand.
    pub fn traces(&self, files: &Files<'_>) -> Vec<Resource> {
        let mut build = Build { is_partial: true, ..Build::default() };
        let patches = self.patches.iter().chain(&self.late_patches);
        patches.for_each(|patch| patch.apply(&mut build, files, path::ROOT));
        build.resources
    }

    /// Flux writes its own settings into the top kustomization before it builds.
    pub fn under(mut self, flux: &Self) -> Self {
        self.components.extend_from_slice(&flux.components);
        self.patches.extend_from_slice(&flux.patches);
        self.late_patches.extend_from_slice(&flux.late_patches);
        self.namespace = flux.namespace.clone().or(self.namespace);
        self.prefix = flux.prefix.clone().or(self.prefix);
        self.suffix = flux.suffix.clone().or(self.suffix);
        self
    }

    pub fn list(&self, key: &str) -> impl Iterator<Item = &Node> {
        self.file.iter().flat_map(move |file| file.items_at(key))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.file.as_ref()?.get(key)
    }

    /// The entries that name files with the schemas of custom kinds.
    pub fn schemas(&self) -> impl Iterator<Item = &Node> {
        self.list("crds").chain(self.get("openapi").and_then(|openapi| openapi.get("path")))
    }

    /// The paths of the files and folders whose content a build needs.
    pub fn needs(&self) -> impl Iterator<Item = &str> {
        let patches = self.patches.iter().chain(&self.late_patches).filter_map(Patch::file);
        let entries = self.resources.iter().chain(&self.components).chain(patches);
        let replacements = self.list("replacements").filter_map(|entry| entry.get("path"));
        let settings = self.list("configurations").chain(self.list("transformers"));
        let entries = entries.chain(replacements).chain(settings).chain(self.schemas());
        let generated = self.list("configMapGenerator").flat_map(generator::needs);
        entries.filter_map(Node::text).chain(generated)
    }
}

fn misshapen(root: &Node) -> Option<Diagnostic> {
    let no_list = |key: &str| Some((root.get(key)?, format!("`{key}` is not a list")));
    let mut wrong =
        LISTS.into_iter().filter_map(no_list).filter(|(node, _)| node.items().is_none());
    let mut seen = HashSet::new();
    let repeated = root.entries().into_iter().find_map(|(key, _)| {
        let is_second = !seen.insert(key.text());
        is_second.then(|| (key, format!("`{}` is given twice", key.text().unwrap_or_default())))
    });
    // Pasted from a web page, `patches:` can be another key that looks the same.
    let odd = root.entries().into_iter().find_map(|(key, _)| {
        let text = key.text().filter(|text| !text.is_ascii())?;
        Some((key, format!("the key `{}` is not ASCII", text.escape_default())))
    });
    let no_map = (!root.is_map()).then(|| (root, "it is not a map".to_owned()));
    let (node, cause) = no_map.or(repeated).or(odd).or_else(|| wrong.next())?;
    let remedy = "correct it; until then nothing that this file builds is used";
    let problem = Problem::new(format!("not a valid kustomization: {cause}"), remedy);
    Some(problem.at(Code::InvalidYaml, &node.place()))
}
