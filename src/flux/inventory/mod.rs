//! Every image that a repository names, whether or not anything manages it.

mod artifacts;
mod compose;
mod naming;
mod overrides;
mod reader;

use std::collections::BTreeMap;

use compose::Builds;
use overrides::Overrides;
use reader::Reader;

use super::Field;
use super::annotations::is_generated;
use super::fit::Neighbours;
use super::kind::Name;
use super::kustomize::{is_chart_template, unpacked};
use super::source::{Source, mentions};
use crate::diagnostic::{Diagnostic, Place};
use crate::registry::Image;
use crate::tree::{Tree, path};
use crate::yaml::{Node, Slot};

pub struct Sighting {
    /// Of the value that holds the tag.
    pub place: Place,
    pub offset: Option<usize>,
    /// The image as it is written, with its tag.
    pub shown: String,
    /// Or why no marker can manage it.
    pub spot: Result<Spot, String>,
}

/// An image that markers could manage.
pub struct Spot {
    pub spelling: String,
    pub image: Image,
    /// As the registry has it.
    pub tag: String,
    pub is_chart: bool,
    /// The value with the tag, and the one with the digest if it has its own.
    pub values: Vec<(Field, Slot)>,
}

#[derive(Default)]
pub struct Inventory {
    /// In file order.
    pub sightings: Vec<Sighting>,
    /// The files that may name images but do not parse.
    pub unread: Vec<Diagnostic>,
}

/// What one file says about the images of another.
#[derive(Default)]
struct Context<'t> {
    /// The address of each HelmRepository in an OCI registry.
    chart_registries: Vec<(Name, String)>,
    /// By folder, a key of its `values.yaml` that gives images a registry.
    registry_keys: BTreeMap<&'t str, String>,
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
            let is_hidden = file.split('/').any(|part| part.starts_with('.'));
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
                match Source::open(file, bytes) {
                    Ok(source) => drop(sources.insert(file, source)),
                    Err(error) => inventory.unread.extend(mentions(bytes, "mage").then_some(error)),
                }
            }
        }
        let mut context = Context::default();
        let all = sources
            .iter()
            .flat_map(|(file, source)| objects(source).into_iter().map(move |one| (*file, one)));
        all.clone().for_each(|(file, one)| context.note(file, one));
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
            let neighbours = &Neighbours::new(source.parsed.slots());
            let reader = Reader { file, source, context: &context, neighbours, objection };
            let mut found: Vec<_> =
                objects(source).into_iter().flat_map(|object| reader.read(object)).collect();
            // Of two readings of one value, an objection wins.
            found.sort_by_key(|one| {
                (one.place.line, one.offset, one.shown.clone(), one.spot.is_ok())
            });
            found.dedup_by_key(|one| (one.place.line, one.offset, one.shown.clone()));
            let offsets: Vec<_> = found.iter().filter_map(|one| one.offset).collect();
            for one in &mut found {
                if one
                    .offset
                    .is_some_and(|own| offsets.iter().filter(|other| **other == own).count() > 1)
                {
                    one.spot = Err("another image shares its tag through an alias".to_owned());
                }
            }
            inventory.sightings.append(&mut found);
        }
        inventory
    }
}

fn objects<'a>(source: &'a Source<'_>) -> Vec<&'a Node> {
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

impl<'t> Context<'t> {
    fn note(&mut self, file: &'t str, object: &Node) {
        let flux = object.get("spec").filter(|_| object.text_at("kind") == Some("Kustomization"));
        let argo = application_sources(object).filter(|source| source.get("path").is_some());
        for (spec, key) in
            argo.map(|it| (it, "kustomize.images")).chain(flux.map(|it| (it, "images")))
        {
            let folder = path::clean(spec.text_at("path").unwrap_or_default());
            self.appliers
                .extend(folder.map(|folder| (folder, spec.items_at(key).cloned().collect())));
        }
        if path::name(file) == "values.yaml" {
            let own = || Some(format!("image.{}", naming::registry_key(object.get("image")?)?));
            let key = naming::registry_key(object).or_else(own);
            self.registry_keys.extend(key.map(|key| (path::parent(file), key)));
        }
        let url = object.text_at("spec.url").and_then(|url| url.strip_prefix("oci://"));
        if let Some(url) = url.filter(|_| object.text_at("kind") == Some("HelmRepository")) {
            self.chart_registries
                .push((Name::at(object, "metadata"), url.trim_end_matches('/').to_owned()));
        }
    }
}
