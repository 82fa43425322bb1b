//! The images that Compose makes itself. A registry's image of the same name is a stranger's.

use std::collections::BTreeSet;

use crate::flux::parts::has_host;
use crate::flux::{Field, Parts};
use crate::registry::Image;
use crate::tree::path;
use crate::yaml::Node;

/// The name and content of each service, if this is a Compose file.
pub fn services(document: &Node) -> Vec<(&str, &Node)> {
    let all =
        document.get("services").filter(|_| document.get("kind").is_none()).map(Node::entries);
    all.into_iter().flatten().filter_map(|(name, service)| Some((name.text()?, service))).collect()
}

fn name_of(service: &Node) -> Option<&str> {
    Parts::of(Field::Whole, service.text_at("image")?).name
}

/// The files of one folder can override one another.
#[derive(Default)]
pub struct Builds {
    /// By folder and name.
    services: BTreeSet<(String, String)>,
    /// With its folder, unless the name has no registry and so means the same everywhere.
    images: BTreeSet<(Option<String>, Image)>,
}

impl Builds {
    pub fn new<'a>(documents: impl Iterator<Item = (&'a str, &'a Node)> + Clone) -> Self {
        let all =
            documents.flat_map(|(file, root)| services(root).into_iter().map(move |it| (file, it)));
        let mut builds = Self::default();
        for (file, (name, _)) in
            all.clone().filter(|(_, (_, service))| service.get("build").is_some())
        {
            builds.services.insert((path::parent(file).to_owned(), name.to_owned()));
        }
        for (file, (name, service)) in all {
            if builds.has_service(file, name, service) {
                builds.images.extend(key(file, service));
            }
        }
        builds
    }

    fn has_service(&self, file: &str, name: &str, service: &Node) -> bool {
        let has = |file: &str, name: &str| {
            self.services.contains(&(path::parent(file).to_owned(), name.to_owned()))
        };
        let extended = service.text_at("extends.service").or(service.text_at("extends"));
        let other =
            service.text_at("extends.file").and_then(|it| path::join(path::parent(file), it));
        has(file, name) || extended.is_some_and(|name| has(other.as_deref().unwrap_or(file), name))
    }

    /// Why a service's image is not a registry's.
    pub fn objection(&self, file: &str, name: &str, service: &Node) -> Option<&'static str> {
        let is_built = self.has_service(file, name, service)
            || key(file, service).is_some_and(|it| self.images.contains(&it));
        match service.text_at("pull_policy") {
            _ if is_built => Some("Compose builds it"),
            Some("never" | "build") => Some("its `pull_policy` says that it is not pulled"),
            _ => None,
        }
    }
}

fn key(file: &str, service: &Node) -> Option<(Option<String>, Image)> {
    let name = name_of(service)?;
    Some((has_host(name).then(|| path::parent(file).to_owned()), Image::parse(name).ok()?))
}
