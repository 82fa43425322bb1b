//! Puts an Application's annotations into the form that an ImageUpdater has. Each value keeps the
//! place of its annotation.

use super::GROUP;
use crate::domain::yaml::Node;

/// Each annotation, and its field of an image. The first three also count without an alias.
const OF_IMAGE: [(&str, &str); 9] = [
    ("update-strategy", "commonUpdateSettings.updateStrategy"),
    ("allow-tags", "commonUpdateSettings.allowTags"),
    ("ignore-tags", "commonUpdateSettings.ignoreTags"),
    ("tag-match", "commonUpdateSettings.allowTags"),
    ("platforms", "commonUpdateSettings.platforms"),
    ("helm.image-name", "manifestTargets.helm.name"),
    ("helm.image-tag", "manifestTargets.helm.tag"),
    ("helm.image-spec", "manifestTargets.helm.spec"),
    ("kustomize.image-name", "manifestTargets.kustomize.name"),
];
const SHARED: usize = 3;

const OF_WRITE_BACK: [(&str, &str); 4] = [
    ("write-back-method", "writeBackConfig.method"),
    ("git-repository", "writeBackConfig.gitConfig.repository"),
    ("git-branch", "writeBackConfig.gitConfig.branch"),
    ("write-back-target", "writeBackConfig.gitConfig.writeBackTarget"),
];

/// The entry of `applicationRefs` that says the same, if any image is listed.
pub fn as_reference(application: &Node) -> Option<Node> {
    let annotations = application.at("metadata.annotations")?.by_key();
    let annotation = |name: &str| {
        let node = *annotations.get(&*format!("{GROUP}{name}"))?;
        Some(node.string(node.text()?.trim()))
            .filter(|own| !node.is_null() && own.text() != Some(""))
    };
    let set = |map: Node, field: &str, value: Option<Node>| match value {
        Some(value) if field.ends_with("ignoreTags") || field.ends_with("platforms") => map
            .with_at(
                &Vec::from_iter(field.split('.')),
                value.list(items(&value).map(|item| value.string(item))),
            ),
        Some(value) => map.with_at(&Vec::from_iter(field.split('.')), value),
        None => map,
    };
    let list = annotation("image-list")?;
    let image = |item: &str| {
        let (alias, name) =
            item.split_once('=').filter(|(alias, _)| !alias.contains(':')).unwrap_or(("", item));
        let own = |key: &str| {
            [alias.trim().to_owned(), alias.trim().replace('/', "_")]
                .iter()
                .find_map(|alias| annotation(&format!("{alias}.{key}")))
        };
        let image = list.map(
            [("alias", alias), ("imageName", name)]
                .map(|(key, text)| (list.string(key), list.string(text.trim()))),
        );
        let shared = OF_IMAGE[..SHARED]
            .iter()
            .fold(image, |image, (key, field)| set(image, field, annotation(key)));
        // Backwards, so that `allow-tags` wins over its old name.
        OF_IMAGE.iter().rev().fold(shared, |image, (key, field)| set(image, field, own(key)))
    };
    let images =
        Some(list.list(items(&list).map(image))).filter(|_| items(&list).next().is_some())?;
    let reference = set(list.map([]), "images", Some(images));
    Some(OF_WRITE_BACK.iter().fold(reference, |all, (key, field)| set(all, field, annotation(key))))
}

fn items(list: &Node) -> impl Iterator<Item = &str> {
    list.text().unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
}
