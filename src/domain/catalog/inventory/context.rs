//! What one file says about the images of another.

use std::collections::BTreeMap;

use super::compose::Builds;
use super::naming;
use super::overrides::Overrides;
use crate::domain::catalog::helm_values::application_sources;
use crate::domain::flux::Name;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::Node;

#[derive(Default)]
pub struct FileContext<'t> {
    /// The address of each HelmRepository in an OCI registry.
    pub chart_registries: Vec<(Name, String)>,
    /// By folder, each file of values there that gives images a registry, and its key.
    registry_keys: BTreeMap<&'t str, Vec<(&'t str, String)>>,
    /// The same by the name of a HelmRelease, whose patches may lie anywhere.
    release_keys: BTreeMap<String, String>,
    /// The folders that Flux or Argo CD build, each with the `images` that it adds.
    appliers: Vec<(String, Vec<Node>)>,
    pub overrides: Overrides<'t>,
    pub builds: Builds,
}

/// The entries of `images` in a kustomization or a Flux Kustomization.
pub fn image_entries<'a>(file: &str, object: &'a Node) -> impl Iterator<Item = &'a Node> + use<'a> {
    let is_overlay = path::name(file).to_ascii_lowercase().starts_with("kustomization")
        || object.text_at("kind") == Some("Kustomization");
    let lists = ["images", "spec.images"].into_iter().filter(move |_| is_overlay);
    lists.flat_map(|path| object.items_at(path))
}

fn is_values_file(file: &str) -> bool {
    path::name(file).contains("values")
}

impl<'t> FileContext<'t> {
    pub fn new<'n>(
        tree: &'t Tree,
        objects: impl Iterator<Item = (&'t str, &'n Node)> + Clone,
    ) -> Self {
        let mut context = Self::default();
        objects.clone().for_each(|(file, object)| context.note(file, object));
        context.builds = Builds::new(objects);
        context.overrides = Overrides::new(tree, &context.appliers);
        context
    }

    /// A key elsewhere that may give a registry to the images of a document. Files of values lie
    /// over one another, and a chart hands its `global` down to the charts inside it.
    pub fn registry_key(&self, file: &str, object: &Node) -> Option<String> {
        if object.get("kind").is_some() {
            let name = object.at("spec.values").and(object.text_at("metadata.name"));
            let mut values = application_sources(object)
                .into_iter()
                .filter_map(|source| source.at("helm.valuesObject"));
            let own = name.and_then(|name| self.release_keys.get(name)).cloned();
            return own.or_else(|| values.find_map(naming::shared_registry_key));
        }
        let folders = path::ancestors(file).chain([path::ROOT]).filter(|_| is_values_file(file));
        let mut keys = folders.filter_map(|source| self.registry_keys.get(source)).flatten();
        let other = keys.find(|(other, key)| {
            *other != file
                && (path::parent(other) == path::parent(file) || key.starts_with("global."))
        });
        let own = naming::shared_registry_key(object).filter(|_| object.get("services").is_none());
        own.or(other.map(|(_, key)| key.clone()))
    }

    fn note(&mut self, file: &'t str, object: &Node) {
        let flux = object.get("spec").filter(|_| object.text_at("kind") == Some("Kustomization"));
        let argo =
            application_sources(object).into_iter().filter(|source| source.get("path").is_some());
        for (spec, key) in argo
            .map(|source| (source, "kustomize.images"))
            .chain(flux.map(|source| (source, "images")))
        {
            let folder = path::clean(spec.text_at("path").unwrap_or_default());
            self.appliers
                .extend(folder.map(|folder| (folder, spec.items_at(key).cloned().collect())));
        }
        if is_values_file(file) {
            let own = || Some(format!("image.{}", naming::registry_key(object.get("image")?)?));
            let key = naming::registry_key(object).or_else(|| naming::shared_registry_key(object));
            let known = self.registry_keys.entry(path::parent(file)).or_default();
            known.extend(key.or_else(own).map(|key| (file, key)));
        }
        let key = object.at("spec.values").and_then(naming::shared_registry_key);
        self.release_keys.extend(object.text_at("metadata.name").map(str::to_owned).zip(key));
        let url = object.text_at("spec.url").and_then(|url| url.strip_prefix("oci://"));
        if let Some(url) = url.filter(|_| object.text_at("kind") == Some("HelmRepository")) {
            self.chart_registries
                .push((Name::at(object, "metadata"), url.trim_end_matches('/').to_owned()));
        }
    }
}
