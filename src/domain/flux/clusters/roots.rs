//! Where each cluster starts. Folder names play no part.

use serde_json::json;

use super::units::Unit;
use crate::domain::flux::kind::{Name, ObjectKind};
use crate::domain::flux::kustomize::{Build, KustomizeBuilder, Overlay, Resource};
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

const BOOTSTRAP_FILE: &str = "gotk-sync.yaml";

pub struct Root {
    pub repository: usize,
    pub path: String,
    pub kustomization: Resource,
    /// The GitRepositories that come with it.
    pub sources: Vec<Resource>,
    /// Nothing but `path: ./` speaks for it, which any other repository's Kustomization has too.
    pub is_doubtful: bool,
}

impl Root {
    /// The branch that it follows, if Git says.
    pub fn branch(&self) -> Option<&str> {
        super::artifacts::branch_of(self.sources.first()?.node().at("spec.ref")?)
    }
}

/// The folder that a Flux Kustomization builds; `None` if it leaves the repository.
pub fn path_of(kustomization: &Resource) -> Option<String> {
    path::clean(kustomization.node().text_at("spec.path").unwrap_or_default())
}

/// The kind and name of the source of a Flux Kustomization.
pub fn source_of(kustomization: &Resource) -> (&str, Name) {
    let namespace = kustomization.id().namespace.as_deref();
    match kustomization.node().at("spec.sourceRef") {
        Some(reference) => source_at(reference, namespace),
        None => (ObjectKind::Source.name(), Name::default().seen_from(namespace)),
    }
}

/// The same for a reference, as seen from a namespace.
pub fn source_at<'a>(reference: &'a Node, namespace: Option<&str>) -> (&'a str, Name) {
    let kind = reference.text_at("kind").unwrap_or(ObjectKind::Source.name());
    (kind, Name::of(reference).seen_from(namespace))
}

pub fn is_same(one: &Resource, other: &Resource) -> bool {
    other.is(ObjectKind::Kustomization)
        && one.id().matches(other.id())
        && path_of(one) == path_of(other)
}

/// Every root that a unit defines. Several may share a path.
pub fn of_unit<'t>(unit: &Unit<'t>, builder: &mut KustomizeBuilder<'t>) -> Vec<Root> {
    let mut roots = Vec::new();
    for resource in &unit.build.resources {
        let made = resource.is(ObjectKind::Instance).then(|| synced(resource, builder)).flatten();
        let objects = made.as_ref().unwrap_or(&unit.build.resources);
        let kustomization = made.as_ref().and_then(|made| made.first()).unwrap_or(resource);
        let Some(path) =
            path_of(kustomization).filter(|_| kustomization.is(ObjectKind::Kustomization))
        else {
            continue;
        };
        // The root of an OCI artifact or a bucket may be any folder.
        let is_placed =
            path != path::ROOT || source_of(kustomization).0 == ObjectKind::Source.name();
        let exists = is_placed && builder.files.tree.is_folder(&path);
        let file = resource.place().file;
        let is_bootstrap = is_placed && file.rsplit(['/', ':']).next() == Some(BOOTSTRAP_FILE);
        let is_declared = (made.is_some() && exists) || is_bootstrap;
        let mut applies_itself =
            || builder.build(&path).resources.iter().any(|r| is_same(kustomization, r));
        if is_declared || (exists && applies_itself()) {
            let (_, source) = source_of(kustomization);
            let sources =
                objects.iter().filter(|r| r.is(ObjectKind::Source) && r.id().matches(&source));
            roots.push(Root {
                repository: unit.repository,
                is_doubtful: !is_declared && path == path::ROOT,
                path,
                kustomization: kustomization.clone(),
                sources: sources.cloned().collect(),
            });
        }
    }
    roots
}

/// The Kustomization and the GitRepository that the Flux operator makes for a FluxInstance.
fn synced<'t>(instance: &Resource, builder: &KustomizeBuilder<'t>) -> Option<Vec<Resource>> {
    let sync = instance.node().at("spec.sync")?;
    let source_kind = sync.text_at("kind").unwrap_or(ObjectKind::Source.name());
    let namespace = instance.id().namespace.as_deref().unwrap_or("flux-system");
    let name = sync.text_at("name").unwrap_or(namespace);
    let reference = sync.text_at("ref").map(|name| match name.starts_with("refs/") {
        true => json!({"name": name}),
        false => json!({"branch": name}),
    });
    let source = json!({"kind": source_kind, "name": name});
    let specs = [
        (ObjectKind::Kustomization, json!({"path": sync.text_at("path"), "sourceRef": source})),
        (ObjectKind::Source, json!({"url": sync.text_at("url"), "ref": reference})),
    ];
    let resources = specs.map(|(kind, spec)| {
        let mut made = Resource::new(sync.json(&json!({
            "apiVersion": format!("{}/v1", kind.group()),
            "kind": kind.name(),
            "metadata": {"name": name, "namespace": namespace},
            "spec": spec,
        })));
        made.faults.clone_from(&instance.faults);
        made
    });
    let mut build = Build { resources: resources.into(), ..Build::default() };
    build
        .resources
        .retain(|made| !made.is(ObjectKind::Source) || source_kind == ObjectKind::Source.name());
    if let Some(overlay) = instance.node().at("spec.kustomize").map(Overlay::of_flux) {
        overlay
            .patches
            .iter()
            .for_each(|patch| patch.apply(&mut build, &builder.files, path::ROOT));
    }
    Some(build.resources)
}
