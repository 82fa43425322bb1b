//! Every image that a repository's manifests name, whether or not anything manages it.

mod artifacts;
pub mod compose;
mod context;
mod naming;
mod overrides;
mod reader;

use std::rc::Rc;

use context::FileContext;
use reader::{ImageReader, MarkerPlaces};

use super::finders::flux_v1::is_generated;
use super::finders::markers::Neighbours;
use super::parsed_files::{ParsedFile, ParsedFiles};
use super::types::{Catalog, Target};
use crate::domain::flux::is_chart_template;
use crate::domain::policy::RefPart;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::image::Image;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::{Node, Scalar, mentions, parse_inner};

/// A file with none of these names no image, and gives none a registry.
const WORDS: [&str; 9] = [
    "mage",
    "repository",
    "oci://",
    "HelmRelease",
    "targetRevision",
    "services",
    "sourceRef",
    "hub",
    "egistry",
];

pub struct FoundImage {
    /// Of the value that holds the tag.
    pub location: Location,
    pub offset: Option<usize>,
    pub node: Option<Node>,
    /// The image as it is written, with its tag.
    pub shown: String,
    /// Or why it cannot be managed.
    pub field: Result<ImageField, String>,
}

/// An image that could be managed.
pub struct ImageField {
    pub image_as_written: String,
    pub image: Image,
    /// As the registry has it.
    pub tag: String,
    pub is_chart: bool,
    /// The value with the tag, and the one with the digest if it has its own.
    pub nodes: Vec<(RefPart, Node)>,
    /// The same in their file, unless they were read from several layers of values.
    pub values: Vec<(RefPart, Scalar)>,
}

/// The images that markers could manage, and the others.
#[derive(Default)]
pub struct Inventory {
    /// In file order.
    pub images: Vec<FoundImage>,
    /// The files that may name images but do not parse.
    pub unread: Vec<Diagnostic>,
}

impl Inventory {
    pub fn of(tree: &Tree) -> Self {
        let files = &ParsedFiles::new(tree);
        let mut images = ImageSearch::new(files, false, |_| true).images();
        let placed = images.iter_mut().filter(|image| image.offset.is_some());
        for sharers in
            grouped(placed, |image| (image.location.file.clone(), image.offset)).into_values()
        {
            let is_shared = sharers.len() > 1;
            for image in sharers.into_iter().filter(|_| is_shared) {
                image.field = Err("another image shares its tag through an alias".to_owned());
            }
        }
        let has_images = |error: &Diagnostic| {
            let bytes = error.file.as_ref().and_then(|file| tree.bytes(file)?.ok());
            bytes.is_some_and(|bytes| mentions(bytes, "mage"))
        };
        Self { images, unread: files.syntax_errors().into_iter().filter(has_images).collect() }
    }
}

/// A tree's manifests, and what each says about the images of another.
pub struct ImageSearch<'a> {
    tree: &'a Tree,
    sources: Vec<(&'a str, Rc<ParsedFile<'a>>)>,
    context: FileContext<'a>,
    /// Charts and Compose files are left out.
    is_of_workloads: bool,
}

impl<'a> ImageSearch<'a> {
    pub fn of_workloads(files: &ParsedFiles<'a>, reads: impl Fn(&str) -> bool) -> Self {
        Self::new(files, true, reads)
    }

    /// Hidden files and folders are left out, since they configure CI and tools. Of workloads, a
    /// folder such as `.k8s` may have manifests and values.
    fn new(files: &ParsedFiles<'a>, is_of_workloads: bool, reads: impl Fn(&str) -> bool) -> Self {
        let tree = files.tree;
        let may_matter = |(file, content): &(&str, Result<&[u8], _>)| {
            let name = path::name(file);
            let is_deployed = || {
                name.starts_with("values")
                    || path::is_kustomization(file)
                    || content.is_ok_and(|bytes| mentions(bytes, "apiVersion"))
            };
            let is_hidden = name.starts_with('.')
                || (file.split('/').any(|part| part.starts_with('.'))
                    && !(is_of_workloads && is_deployed()));
            let has_word = |bytes| WORDS.iter().any(|word| mentions(bytes, word));
            !is_hidden
                && reads(file)
                && content.is_ok_and(has_word)
                && !is_chart_template(tree, file)
        };
        let sources = tree
            .yaml()
            .filter(may_matter)
            .filter_map(|(file, _)| Some((file, files.open(file).ok()?)));
        let sources = Vec::from_iter(sources);
        let context = FileContext::new(tree, objects(&sources));
        Self { tree, sources, context, is_of_workloads }
    }

    pub fn objects(&self) -> impl Iterator<Item = (&'a str, &Node)> {
        objects(&self.sources)
    }

    /// Those of each file by itself, in file order.
    pub fn images(&self) -> Vec<FoundImage> {
        let mut all = Vec::new();
        for (file, parsed) in &self.sources {
            let source = &parsed.source;
            let objection = match path::name(file) {
                _ if source.is_sops() => Some("SOPS encrypted the file"),
                _ if is_generated(self.tree, file) => {
                    Some("a `.flux.yaml` decides where its updates go")
                }
                "gotk-components.yaml" => Some("`flux bootstrap` writes this file"),
                "Chart.yaml" => Some("`Chart.lock` must change with it, which `follow` sees to"),
                _ => None,
            };
            let places =
                Some(MarkerPlaces { source, neighbours: &Neighbours::new(source.parsed.keyed()) });
            let reader = ImageReader { places, objection, ..self.reader(file) };
            let objects = parsed.objects().into_iter();
            let objects = objects
                .filter(|object| !(self.is_of_workloads && compose::is_compose(file, object)));
            let mut found = Vec::from_iter(objects.flat_map(|object| reader.read(object)));
            // Of two readings of one value, an objection wins.
            found.sort_by_key(|image| {
                (image.location.line, image.offset, image.shown.clone(), image.field.is_ok())
            });
            found.dedup_by_key(|image| (image.location.line, image.offset, image.shown.clone()));
            all.append(&mut found);
        }
        all
    }

    /// Those of patches that stand in a kustomization as text, and of JSON patches.
    pub fn in_patches(&self) -> Vec<FoundImage> {
        let mut all = Vec::new();
        for (file, object) in self.objects() {
            let is_overlay =
                path::is_kustomization(file) || object.text_at("kind") == Some("Kustomization");
            let lists = ["patches", "patchesStrategicMerge", "patchesJson6902", "spec.patches"]
                .into_iter()
                .filter(|_| is_overlay);
            let texts = lists
                .flat_map(|list| object.items_at(list))
                .map(|entry| entry.get("patch").unwrap_or(entry));
            let inline =
                Vec::from_iter(texts.flat_map(|text| parse_inner(text).unwrap_or_default()));
            let reader = self.reader(file);
            all.extend(inline.iter().flat_map(|patch| reader.read(patch)));
            let operations = inline
                .iter()
                .map(|patch| &**patch)
                .chain([object])
                .filter_map(Node::items)
                .flatten();
            all.extend(operations.filter_map(|operation| reader.operation(operation)));
        }
        all
    }

    /// Those of a chart's merged values, whose uppermost layer is in `file`.
    pub fn in_values(&self, file: &str, values: &Node) -> Vec<FoundImage> {
        self.reader(file).read(values)
    }

    fn reader<'r>(&'r self, file: &'r str) -> ImageReader<'r> {
        ImageReader {
            file,
            places: None,
            context: &self.context,
            objection: None,
            reads_charts: !self.is_of_workloads,
        }
    }
}

fn objects<'a, 's>(
    sources: &'s [(&'a str, Rc<ParsedFile<'a>>)],
) -> impl Iterator<Item = (&'a str, &'s Node)> + Clone {
    sources
        .iter()
        .flat_map(|(file, parsed)| parsed.objects().into_iter().map(|object| (*file, object)))
}

impl Catalog {
    /// Whether it has no target, and `follow` is not tried.
    pub fn manages_nothing(&self) -> bool {
        self.targets.is_empty() && !self.is_following
    }

    /// The target that has the value at a place. Without an offset, any on that line.
    pub fn target_at(&self, location: &Location, offset: Option<usize>) -> Option<&Target> {
        let from = self.targets.raw.partition_point(|target| target.location < *location);
        let mut on_line =
            self.targets.raw[from..].iter().take_while(|target| target.location == *location);
        on_line.find(|target| offset.is_none_or(|offset| offset == target.value.offset()))
    }

    /// The target that has the value with an image's tag.
    pub fn target_of(&self, image: &FoundImage) -> Option<&Target> {
        self.target_at(&image.location, image.offset)
    }
}
