//! Every image that a repository names, whether or not anything manages it.

mod artifacts;
mod compose;
mod naming;
mod overrides;
mod reader;

use std::collections::BTreeMap;

use compose::Builds;
use overrides::Overrides;
use reader::ImageReader;

use super::finders::flux_v1::is_generated;
use super::finders::markers::Neighbours;
use super::types::{Catalog, Target};
use crate::domain::flux::{Name, is_chart_template, unpacked};
use crate::domain::policy::RefPart;
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::image::Image;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::{Node, Scalar, YamlFile, mentions};

pub struct FoundImage {
    /// Of the value that holds the tag.
    pub location: Location,
    pub offset: Option<usize>,
    /// The image as it is written, with its tag.
    pub shown: String,
    /// Or why no marker can manage it.
    pub field: Result<ImageField, String>,
}

/// An image that markers could manage.
pub struct ImageField {
    pub image_as_written: String,
    pub image: Image,
    /// As the registry has it.
    pub tag: String,
    pub is_chart: bool,
    /// The value with the tag, and the one with the digest if it has its own.
    pub values: Vec<(RefPart, Scalar)>,
}

#[derive(Default)]
pub struct Inventory {
    /// In file order.
    pub images: Vec<FoundImage>,
    /// The files that may name images but do not parse.
    pub unread: Vec<Diagnostic>,
}

/// What one file says about the images of another.
#[derive(Default)]
struct FileContext<'t> {
    /// The address of each HelmRepository in an OCI registry.
    chart_registries: Vec<(Name, String)>,
    /// By folder, each file of values there that gives images a registry, and its key.
    registry_keys: BTreeMap<&'t str, Vec<(&'t str, String)>>,
    /// The same by the name of a HelmRelease, whose patches may lie anywhere.
    release_keys: BTreeMap<String, String>,
    /// The folders that Flux or Argo CD build, each with the `images` that it adds.
    appliers: Vec<(String, Vec<Node>)>,
    overrides: Overrides<'t>,
    builds: Builds,
}

impl Inventory {
    /// Hidden files and folders are left out: they configure CI and tools, and deploy nothing.
    pub fn of(tree: &Tree) -> Self {
        let (mut inventory, mut sources) = (Self::default(), BTreeMap::new());
        for (file, content) in tree.yaml() {
            let is_hidden = file.split('/').any(|meaning| meaning.starts_with('.'));
            let Ok(bytes) = content else { continue };
            let may_matter = [
                "mage",
                "repository",
                "oci://",
                "HelmRelease",
                "targetRevision",
                "services",
                "sourceRef",
                "hub",
                "egistry",
            ]
            .iter()
            .any(|word| mentions(bytes, word));
            if may_matter && !is_hidden && !is_chart_template(tree, file) {
                match YamlFile::open(file, bytes) {
                    Ok(source) => drop(sources.insert(file, source)),
                    Err(error) => inventory.unread.extend(mentions(bytes, "mage").then_some(error)),
                }
            }
        }
        let mut context = FileContext::default();
        let all = sources.iter().flat_map(|(file, source)| {
            objects(source).into_iter().map(move |object| (*file, object))
        });
        all.clone().for_each(|(file, object)| context.note(file, object));
        (context.builds, context.overrides) =
            (Builds::new(all), Overrides::new(tree, &context.appliers));
        for (file, source) in &sources {
            let objection = match path::name(file) {
                _ if source.is_sops() => Some("SOPS encrypted the file"),
                _ if is_generated(tree, file) => {
                    Some("a `.flux.yaml` decides where its updates go")
                }
                "gotk-components.yaml" => Some("`flux bootstrap` writes this file"),
                "Chart.yaml" => Some("`Chart.lock` must change with it"),
                _ => None,
            };
            let neighbours = &Neighbours::new(source.parsed.keyed());
            let reader = ImageReader { file, source, context: &context, neighbours, objection };
            let mut found: Vec<_> =
                objects(source).into_iter().flat_map(|object| reader.read(object)).collect();
            // Of two readings of one value, an objection wins.
            found.sort_by_key(|image| {
                (image.location.line, image.offset, image.shown.clone(), image.field.is_ok())
            });
            found.dedup_by_key(|image| (image.location.line, image.offset, image.shown.clone()));
            let offsets: Vec<_> = found.iter().filter_map(|image| image.offset).collect();
            for image in &mut found {
                if image.offset.is_some_and(|offset| {
                    offsets.iter().filter(|other| **other == offset).count() > 1
                }) {
                    image.field = Err("another image shares its tag through an alias".to_owned());
                }
            }
            inventory.images.append(&mut found);
        }
        inventory
    }
}

impl Catalog {
    /// The target that has the value with an image's tag.
    pub fn target_of(&self, image: &FoundImage) -> Option<&Target> {
        let from = self.targets.raw.partition_point(|target| target.location < image.location);
        let mut on_line =
            self.targets.raw[from..].iter().take_while(|target| target.location == image.location);
        on_line.find(|target| image.offset.is_none_or(|offset| offset == target.value.offset()))
    }
}

fn objects<'a>(source: &'a YamlFile<'_>) -> Vec<&'a Node> {
    source.parsed.documents.iter().flat_map(|root| unpacked(root)).collect()
}

/// The entries of `images` in a kustomization or a Flux Kustomization.
fn image_entries<'a>(file: &str, object: &'a Node) -> impl Iterator<Item = &'a Node> + use<'a> {
    let is_overlay = path::name(file).to_ascii_lowercase().starts_with("kustomization")
        || object.text_at("kind") == Some("Kustomization");
    let lists = ["images", "spec.images"].into_iter().filter(move |_| is_overlay);
    lists.flat_map(|path| object.items_at(path))
}

/// Those of an Argo CD Application.
fn application_sources(object: &Node) -> impl Iterator<Item = &Node> {
    let sources = object.items_at("spec.sources").chain(object.at("spec.source"));
    sources.filter(|_| object.text_at("kind") == Some("Application"))
}

fn is_values_file(file: &str) -> bool {
    path::name(file).contains("values")
}

impl<'t> FileContext<'t> {
    /// A key elsewhere that may give a registry to the images of a document. Files of values lie
    /// over one another, and a chart hands its `global` down to the charts inside it.
    fn registry_key(&self, file: &str, object: &Node) -> Option<String> {
        if object.get("kind").is_some() {
            let name = object.at("spec.values").and(object.text_at("metadata.name"));
            let mut values =
                application_sources(object).filter_map(|source| source.at("helm.valuesObject"));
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
        let argo = application_sources(object).filter(|source| source.get("path").is_some());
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
