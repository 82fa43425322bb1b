//! Finds the images in an object by their shape: in containers, in Helm values, or at given paths.

use crate::domain::types::diagnostic::{Location, Problem};
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

/// The name of the image at the top of a release's values.
const TOP_NAME: &str = "chart-image";

/// The values that spell one image.
#[derive(Clone)]
pub struct ImageFields<'a> {
    /// Empty for a container without a name.
    pub container: String,
    pub registry: Option<&'a Node>,
    /// The name, and the tag too if that has no value of its own.
    pub image: &'a Node,
    pub tag: Option<&'a Node>,
    pub digest: Option<&'a Node>,
}

/// Something that stands where an image would, but is none.
pub struct NotAnImage {
    pub container: Box<str>,
    pub location: Location,
    pub problem: Problem,
}

pub type FoundFields<'a> = Result<ImageFields<'a>, NotAnImage>;

impl<'a> ImageFields<'a> {
    /// The value that a new tag goes into.
    pub fn tagged(&self) -> &'a Node {
        self.tag.unwrap_or(self.image)
    }

    /// The image's whole name as it is spelt, the same for lookups, and the tag if there is one.
    pub fn reference(&self) -> Result<(String, Image, Option<&'a str>), Problem> {
        let text = |node: &'a Node| node.text().unwrap_or_default();
        let unpinned = |node: &'a Node| text(node).split('@').next().unwrap_or_default();
        let tagged = unpinned(self.image).rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, own_tag) = tagged.map_or((unpinned(self.image), None), |(n, t)| (n, Some(t)));
        let image_as_written = match self.registry.map(text).filter(|registry| !registry.is_empty())
        {
            Some(registry) => format!("{}/{name}", registry.trim_end_matches('/')),
            None => name.to_owned(),
        };
        let tag = self.tag.map(unpinned).or(own_tag).filter(|tag| !tag.is_empty());
        let wrong = |why: &str| {
            Problem::new(
                format!("`{image_as_written}` {why}"),
                "write the image and its tag out in full",
            )
        };
        let image = Image::parse(&image_as_written).map_err(wrong)?;
        match tag {
            Some(tag) if !is_tag(tag) => Err(wrong(&format!("has the invalid tag `{tag}`"))),
            _ if self.tag.is_some() && text(self.image).contains('@') => {
                Err(wrong("has a digest in one value and its tag in another"))
            }
            _ => Ok((image_as_written, image, tag)),
        }
    }
}

fn misfit(container: &str, node: &Node, what: &str) -> NotAnImage {
    let remedy = match node.text() {
        Some(_) if !node.is_null() => "put it in quotes",
        _ => "make it a string",
    };
    let problem = Problem::new(format!("`{what}` is not a string"), remedy);
    NotAnImage { container: container.into(), location: node.place(), problem }
}

/// The image that a map spells: `image: NAME`, or `image: {repository: NAME}`. Beside the name may
/// stand `registry`, `tag` and `digest`.
pub fn in_map<'a>(container: &str, map: &'a Node) -> Option<FoundFields<'a>> {
    let image = map.get("image")?;
    let (parts, key) = if image.is_map() { (image, "repository") } else { (map, "image") };
    let image = parts.get(key)?;
    let lacks_tag = key == "repository"
        && parts.entry("tag").is_none()
        && image.text().is_some_and(|text| !path::name(text).contains(':'));
    if lacks_tag {
        let problem =
            Problem::new("it has no tag, so the chart decides", "add `tag` beside `repository`");
        return Some(Err(NotAnImage {
            container: container.into(),
            location: image.place(),
            problem,
        }));
    }
    Some(at_keys(container, parts, key, [Some("registry"), Some("tag"), digest_key(parts)]))
}

/// The image whose name is at `key` of a map, which must have that key. The others are for its
/// registry, tag and digest.
pub fn at_keys<'a>(
    container: &str,
    parts: &'a Node,
    key: &str,
    keys: [Option<&str>; 3],
) -> FoundFields<'a> {
    read_keys(container, parts, (key, keys), |_| false)
}

/// The same in Helm's values, where a tag may be a number.
pub fn at_keys_or_number<'a>(
    parts: &'a Node,
    key: &str,
    keys: [Option<&str>; 3],
) -> FoundFields<'a> {
    read_keys("", parts, (key, keys), is_printed_as_written)
}

fn read_keys<'a>(
    container: &str,
    parts: &'a Node,
    (key, [registry_key, tag_key, digest_key]): (&str, [Option<&str>; 3]),
    is_tag_too: fn(&Node) -> bool,
) -> FoundFields<'a> {
    let image = parts.get(key).unwrap_or(parts);
    let (registry, tag) =
        (registry_key.and_then(|key| parts.get(key)), tag_key.and_then(|key| parts.entry(key)));
    let other_tag = tag.filter(|tag| !is_tag_too(tag));
    for (key, node) in [(Some(key), Some(image)), (registry_key, registry), (tag_key, other_tag)] {
        let key = key.unwrap_or_default();
        if let Some(node) = node.filter(|node| !node.is_string()) {
            return Err(misfit(container, node, key));
        }
    }
    Ok(ImageFields {
        container: container.to_owned(),
        registry,
        image,
        tag,
        digest: pin(container, parts, digest_key)?,
    })
}

/// Helm reads a number as a float, so it prints `1.20` as `1.2`, and a million as `1e+06`.
fn is_printed_as_written(number: &Node) -> bool {
    let text = number.text().unwrap_or_default();
    text.parse::<f64>()
        .is_ok_and(|value| (0.001..1e6).contains(&value) && value.to_string() == text)
}

fn digest_key(parts: &Node) -> Option<&'static str> {
    ["digest", "sha", "sha256", "imageDigest"].into_iter().find(|key| parts.text_at(key).is_some())
}

/// The digest in the map that holds a tag. With one that cannot move, the old image would run
/// under the new tag.
fn pin<'a>(
    container: &str,
    parts: &'a Node,
    key: Option<&str>,
) -> Result<Option<&'a Node>, NotAnImage> {
    match key.and_then(|key| Some((key, parts.get(key)?))) {
        Some((key, node)) if !node.text().is_some_and(is_digest) => {
            let problem = Problem::new(
                format!("`{key}` pins it, but not as `sha256:…`"),
                "remove it, or pin the tag as `TAG@sha256:…`",
            );
            Err(NotAnImage { container: container.into(), location: node.place(), problem })
        }
        found => Ok(found.map(|(_, node)| node)),
    }
}

/// Those of every `containers` and `initContainers` list, at any depth.
pub fn in_containers(node: &Node) -> Vec<FoundFields<'_>> {
    let mut found: Vec<_> = node.items().into_iter().flatten().flat_map(in_containers).collect();
    for (key, value) in node.entries() {
        if matches!(key.text(), Some("containers" | "initContainers")) {
            let containers = value.items().into_iter().flatten();
            found.extend(containers.filter_map(|container| {
                in_map(container.text_at("name").unwrap_or_default(), container)
            }));
        }
        found.extend(in_containers(value));
    }
    found
}

pub fn is_release(object: &Node) -> bool {
    matches!(object.text_at("kind"), Some("HelmRelease" | "FluxHelmRelease"))
}

/// Those that Flux v1 sees in a release's values: at the top, and in each map directly below.
pub fn in_values(values: &Node) -> Vec<FoundFields<'_>> {
    let below = values.entries().into_iter().filter_map(|(key, map)| in_map(key.text()?, map));
    in_map(TOP_NAME, values).into_iter().chain(below).collect()
}

/// The image whose parts lie at the dotted paths that these scalars hold.
pub fn at_paths<'a>(
    container: &str,
    root: Option<&'a Node>,
    image: &Node,
    [registry, tag]: [Option<&Node>; 2],
) -> FoundFields<'a> {
    let step = |node: &'a Node, key: &str| match node.items() {
        Some(mut items) => items.nth(key.parse().ok()?),
        None => node.entry(key),
    };
    let reach = |path: &str| path.split('.').filter(|key| !key.is_empty()).try_fold(root?, step);
    let tagged = tag.unwrap_or(image).text().unwrap_or_default();
    let parent = reach(tagged.rsplit_once('.').map_or("", |(parent, _)| parent));
    let digest =
        parent.map(|parent| pin(container, parent, digest_key(parent))).transpose()?.flatten();
    let follow = |path: &Node| {
        let text = path.text().unwrap_or_default();
        match reach(text) {
            Some(node) if node.is_string() => Ok(node),
            Some(node) => Err(misfit(container, node, text)),
            None => Err(NotAnImage {
                container: container.into(),
                location: path.place(),
                problem: Problem::new(
                    format!("there is no value at `{text}`"),
                    "correct the path; it starts at `spec.values` in a release, and else at the object's root",
                ),
            }),
        }
    };
    let (registry, tag) = (registry.map(follow).transpose()?, tag.map(follow).transpose()?);
    Ok(ImageFields {
        container: container.to_owned(),
        registry,
        image: follow(image)?,
        tag,
        digest,
    })
}

/// How a value spells the version of a Helm chart. A registry stores a `+` in it as `_`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChartSpelling {
    Version,
    Tag,
}

/// The values of a document that name a chart's version.
pub fn chart_versions(document: &Node) -> Vec<(&Node, ChartSpelling)> {
    let at = |paths: &[&str]| paths.iter().filter_map(|path| document.at(path)).collect::<Vec<_>>();
    let versions = match document.text_at("kind") {
        Some("HelmRelease") => at(&["spec.chart.spec.version", "spec.chart.version"]),
        Some("HelmChart") => at(&["spec.version"]),
        Some("OCIRepository") => at(&["spec.ref.semver"]),
        Some("Application") => {
            let sources = document.items_at("spec.sources").chain(document.at("spec.source"));
            sources
                .filter_map(|source| source.get("chart").and(source.get("targetRevision")))
                .collect()
        }
        _ => {
            let charts =
                ["helmCharts", "dependencies", "releases"].map(|key| document.items_at(key));
            charts.into_iter().flatten().filter_map(|chart| chart.get("version")).collect()
        }
    };
    let tag =
        document.at("spec.ref.tag").filter(|_| document.text_at("kind") == Some("OCIRepository"));
    let versions = versions.into_iter().map(|node| (node, ChartSpelling::Version));
    versions.chain(tag.map(|node| (node, ChartSpelling::Tag))).collect()
}
