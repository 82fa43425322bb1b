//! The images that kustomize renders from a folder, and which entries gave them their versions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::domain::catalog::parsed_files::ParsedFiles;
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::budget::{Budget, WorkKind};
use crate::domain::types::image::Image;
use crate::domain::types::tree::path;
use crate::domain::yaml::{self, Node};

const MAX_DEPTH: usize = 64;

pub struct Manifests<'a, 't> {
    files: &'a ParsedFiles<'t>,
    budget: &'a Budget,
    rendered: RefCell<HashMap<String, Rc<RenderedImages>>>,
}

#[derive(Clone, Default)]
pub struct RenderedImages {
    pub images: Vec<RenderedImage>,
    /// There may be more, in a remote base, a chart or a file that cannot be read.
    pub is_partial: bool,
}

#[derive(Clone)]
pub struct RenderedImage {
    /// All that it has been called, the present name last.
    names: Vec<String>,
    /// Kustomize sets only those of containers, unless it is told other fields.
    is_settable: bool,
    pub tag: Option<String>,
    pub digest: Option<String>,
    /// The values that gave it a version, the lowest first.
    pub settings: Vec<Node>,
    /// Each folder that it has passed, and how many settings it had by then.
    folders: Vec<(String, usize)>,
}

/// Whether two spellings name one image.
pub fn is_same(one: &str, other: &str) -> bool {
    one == other || Image::parse(one).is_ok_and(|one| Image::parse(other) == Ok(one))
}

impl RenderedImage {
    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    /// How the files spell a name that it has or had.
    pub fn spelling(&self, name: &str) -> Option<&str> {
        self.names.iter().map(String::as_str).rfind(|own| is_same(own, name))
    }
}

impl RenderedImages {
    /// An image of this name that has passed a folder, and how many settings it had by then.
    pub fn through(&self, folder: &str, name: &str) -> Option<(&RenderedImage, usize)> {
        let mut named = self.images.iter().rev().filter(|image| image.spelling(name).is_some());
        named
            .find_map(|image| Some((image, image.folders.iter().find(|(own, _)| own == folder)?.1)))
    }

    /// Of the images that have or had this name, the one that was set last.
    pub fn named(&self, name: &str) -> Option<&RenderedImage> {
        let named = self.images.iter().filter(|image| {
            (image.is_settable || self.is_partial) && image.spelling(name).is_some()
        });
        named.max_by_key(|image| image.spelling(name) == Some(name))
    }

    /// A patch that names an image which stands in one place sets its version there.
    fn patch(&mut self, patch: &Node) {
        let mut patched = Self::default();
        patched.add_from(patch, false);
        for image in patched.images {
            match &mut Vec::from_iter(
                self.images.iter_mut().filter(|own| own.name() == image.name()),
            )[..]
            {
                [only] => {
                    (only.tag, only.digest) = (image.tag, image.digest);
                    only.settings.extend(image.settings);
                }
                _ => self.images.push(image),
            }
        }
    }

    fn add_from(&mut self, node: &Node, is_container: bool) {
        let is_patch = node.text_at("path").is_some_and(|path| path.ends_with("/image"));
        for (key, value) in node.entries() {
            match (key.text(), value.text()) {
                (Some(key), Some(text)) if key == "image" || (key == "value" && is_patch) => {
                    let Parts { name, tag, digest, .. } = Parts::of(RefPart::Whole, text);
                    let [tag, digest] = [tag, digest].map(|part| part.map(str::to_owned));
                    self.images.push(RenderedImage {
                        names: Vec::from_iter(name.map(str::to_owned)),
                        is_settable: is_container || is_patch,
                        tag,
                        digest,
                        settings: vec![value.clone()],
                        folders: Vec::new(),
                    });
                }
                (key, _) => self.add_from(
                    value,
                    matches!(key, Some("containers" | "initContainers"))
                        || (key == Some("value") && node.get("op").is_some()),
                ),
            }
        }
        node.items().into_iter().flatten().for_each(|item| self.add_from(item, is_container));
    }

    /// An entry of a kustomization's `images`.
    fn apply(&mut self, entry: &Node) {
        let [tag, digest] =
            ["newTag", "digest"].map(|key| entry.get(key).filter(|_| entry.text_at(key).is_some()));
        for image in self
            .images
            .iter_mut()
            .filter(|image| image.names.last().map(String::as_str) == entry.text_at("name"))
        {
            image.names.extend(entry.text_at("newName").map(str::to_owned));
            if tag.or(digest).is_some() {
                [image.tag, image.digest] =
                    [tag, digest].map(|node| Some(node?.text()?.to_owned()));
                image.settings.extend(digest.into_iter().chain(tag).cloned());
            }
        }
    }
}

impl<'a, 't> Manifests<'a, 't> {
    pub fn new(files: &'a ParsedFiles<'t>, budget: &'a Budget) -> Self {
        Self { files, budget, rendered: RefCell::default() }
    }

    pub fn kustomization(&self, folder: &str) -> Option<String> {
        path::KUSTOMIZATIONS
            .iter()
            .filter_map(|name| path::join(folder, name))
            .find(|file| self.files.tree.exists(file))
    }

    pub fn of(&self, folder: &str) -> Rc<RenderedImages> {
        self.layer(folder, &mut Vec::new())
    }

    /// `open` has the folders that are being rendered.
    fn layer(&self, folder: &str, open: &mut Vec<String>) -> Rc<RenderedImages> {
        if let Some(known) = self.rendered.borrow().get(folder) {
            return Rc::clone(known);
        }
        let mut all = RenderedImages::default();
        self.add(&mut all, folder, open);
        Rc::clone(self.rendered.borrow_mut().entry(folder.to_owned()).or_insert(all.into()))
    }

    fn add(&self, all: &mut RenderedImages, folder: &str, open: &mut Vec<String>) {
        let root = self.kustomization(folder).and_then(|file| self.files.root(&file).ok()?);
        let is_paid = |root: &Node| {
            self.budget.spend(WorkKind::Object, 1 + all.images.len(), || root.place())
        };
        let Some(root) = root.filter(|root| {
            open.len() < MAX_DEPTH && !open.iter().any(|own| own == folder) && is_paid(root)
        }) else {
            all.is_partial = true;
            return;
        };
        open.push(folder.to_owned());
        all.is_partial |=
            ["helmCharts", "generators", "transformers", "replacements", "configurations"]
                .iter()
                .any(|key| root.get(key).is_some());
        for key in [
            "resources",
            "bases",
            "components",
            "patchesStrategicMerge",
            "patches",
            "patchesJson6902",
        ] {
            for entry in root.items_at(key) {
                let entry = entry.get("path").or(entry.get("patch")).unwrap_or(entry);
                let listed = entry
                    .text()
                    .and_then(|text| path::join(folder, text))
                    .filter(|own| self.files.tree.exists(own));
                match listed {
                    Some(inner) if key == "components" => self.add(all, &inner, open),
                    Some(inner) if self.files.tree.is_folder(&inner) => {
                        let inner = self.layer(&inner, open);
                        let is_paid =
                            self.budget
                                .spend(WorkKind::Object, inner.images.len(), || entry.place());
                        all.images.extend(inner.images.iter().filter(|_| is_paid).cloned());
                        all.is_partial |= inner.is_partial;
                    }
                    Some(file) => match self.files.open(&file) {
                        Ok(parsed) => parsed.objects().into_iter().for_each(|object| {
                            if key.starts_with("patches") {
                                all.patch(object)
                            } else {
                                all.add_from(object, false)
                            }
                        }),
                        Err(_) => all.is_partial = true,
                    },
                    None if key.starts_with("patches") => {
                        yaml::parse_inner(entry).iter().flatten().for_each(|patch| all.patch(patch))
                    }
                    None => all.is_partial = true,
                }
            }
        }
        root.items_at("images").for_each(|entry| all.apply(entry));
        all.images
            .iter_mut()
            .for_each(|image| image.folders.push((folder.to_owned(), image.settings.len())));
        open.pop();
    }
}
