//! The images that Compose makes itself. A registry's image of the same name is a stranger's.

use std::collections::BTreeSet;

use crate::domain::policy::{Parts, RefPart, has_host};
use crate::domain::types::image::Image;
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

/// The name and content of each service, if this is a Compose file.
pub fn services<'a>(file: &str, document: &'a Node) -> Vec<(&'a str, &'a Node)> {
    // The first format had them at the top.
    let bare = Some(document).filter(|_| path::name(file).starts_with("docker-compose"));
    let all = document.get("services").or(bare).filter(|_| document.get("kind").is_none());
    all.map(Node::entries)
        .into_iter()
        .flatten()
        .filter_map(|(name, service)| Some((name.text()?, service)))
        .collect()
}

/// Whether a document is surely Compose's. The values of a chart may have `services` too.
pub fn is_compose(file: &str, document: &Node) -> bool {
    let is_known = |(key, _): &(&Node, &Node)| {
        let keys = "version name include services networks volumes configs secrets models";
        key.text()
            .is_some_and(|key| key.starts_with("x-") || keys.split(' ').any(|known| known == key))
    };
    let name = path::name(file);
    !services(file, document).is_empty()
        && (name.contains("compose")
            || (!name.contains("values") && document.entries().iter().all(is_known)))
}

/// The files of one folder can override one another, and so can one further down that does not
/// have the name of a project's own file.
#[derive(Default)]
pub struct Builds {
    /// By folder and name.
    services: BTreeSet<(String, String)>,
    /// With its folder, unless the name has no registry and so means the same everywhere.
    images: BTreeSet<(Option<String>, Image)>,
}

impl Builds {
    pub fn new<'f, 'n>(documents: impl Iterator<Item = (&'f str, &'n Node)> + Clone) -> Self {
        let all = documents.flat_map(|(file, root)| {
            services(file, root).into_iter().map(move |service| (file, service))
        });
        let mut builds = Self::default();
        for (file, (name, _)) in
            all.clone().filter(|(_, (_, service))| service.get("build").is_some())
        {
            let is_main = path::name(file).trim_start_matches("docker-").starts_with("compose.y");
            let above = path::ancestors(file).chain([path::ROOT]).filter(|_| !is_main);
            let folders = above.chain([path::parent(file)]);
            builds.services.extend(folders.map(|folder| (folder.to_owned(), name.to_owned())));
        }
        for (file, (name, service)) in all {
            if builds.has_service(file, name, service) {
                let names = service.items_at("build.tags").chain(service.get("image"));
                builds.images.extend(names.filter_map(|image| key(file, image)));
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
            service.text_at("extends.file").and_then(|other| path::join(path::parent(file), other));
        has(file, name) || extended.is_some_and(|name| has(other.as_deref().unwrap_or(file), name))
    }

    /// Why a service's image is not a registry's.
    pub fn objection(&self, file: &str, name: &str, service: &Node) -> Option<&'static str> {
        let is_built = self.has_service(file, name, service)
            || service
                .get("image")
                .and_then(|name| key(file, name))
                .is_some_and(|name| self.images.contains(&name));
        match service.text_at("pull_policy") {
            _ if is_built => Some("Compose builds it"),
            Some("never" | "build") => Some("its `pull_policy` says that it is not pulled"),
            _ => None,
        }
    }
}

fn key(file: &str, image: &Node) -> Option<(Option<String>, Image)> {
    let name = Parts::of(RefPart::Whole, image.text()?).name?;
    Some((has_host(name).then(|| path::parent(file).to_owned()), Image::parse(name).ok()?))
}
