//! Builds, compared with those of the real kustomize.

mod changes;
mod dice;
mod examples;
mod overlays;
mod real_kustomize;

use std::collections::BTreeMap;

use serde_json::Value;

use super::build::Build;
use super::files::Files;
use super::overlay::Overlay;
use super::{KustomizeBuilder, referenced_files};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::tree::{FileContent, Tree, path};
use crate::domain::yaml;
use crate::domain::yaml::Node;

/// The text of files, by path.
type Texts = BTreeMap<String, String>;

/// As a checkout is read: other files than YAML have content only if a kustomization needs them.
fn tree_of(texts: &Texts) -> Tree {
    let mut tree = Tree::default();
    for (file, text) in texts {
        path::ancestors(file).for_each(|folder| tree.add_folder(folder));
        match path::is_yaml(file) {
            true => tree.add_yaml(file, FileContent::of(text.clone())),
            false => tree.add_path(file),
        }
    }
    for file in referenced_files(&tree) {
        tree.add_referenced_file(&file, FileContent::of(texts[&file].clone()));
    }
    tree
}

struct Built {
    objects: Vec<Value>,
    /// The diagnostics of the build and of its objects.
    complaints: Vec<String>,
}

/// `flux` is the `spec` of a Flux Kustomization.
fn build(tree: &Tree, folder: &str, flux: &Value) -> Built {
    build_from(Files::new(tree, "", &ObjectKind::ALL), folder, flux)
}

fn build_from(files: Files<'_>, folder: &str, flux: &Value) -> Built {
    let spec = yaml::parse_file("flux.yaml", &flux.to_string()).unwrap().documents.remove(0);
    let build = KustomizeBuilder::new(files, &Default::default())
        .build_under(folder, &Overlay::of_flux(&spec));
    let Build { resources, diagnostics, remarks, .. } = &*build;
    let complaints =
        diagnostics.iter().chain(remarks).chain(resources.iter().flat_map(|r| &r.faults));
    Built {
        objects: resources.iter().map(|resource| data(resource.node())).collect(),
        complaints: complaints.map(|complaint| format!("{complaint:?}")).collect(),
    }
}

/// Every scalar but null becomes a string.
fn data(node: &Node) -> Value {
    match (node.items(), node.text()) {
        (Some(items), _) => items.map(data).collect(),
        _ if node.is_null() => Value::Null,
        (_, Some(text)) => text.into(),
        _ => node.entries().iter().map(|(key, value)| (key.text().unwrap(), data(value))).collect(),
    }
}
