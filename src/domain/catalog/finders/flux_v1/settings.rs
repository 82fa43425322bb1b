//! What an object's Flux v1 annotations ask for.

use std::collections::BTreeMap;

use crate::domain::catalog::image_fields;
use crate::domain::catalog::image_fields::FoundFields;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml::Node;
use crate::go::spelling::nearest;

const PREFIXES: [&str; 2] = ["fluxcd.io/", "flux.weave.works/"];
const FILTER_PREFIX: &str = "filter.fluxcd.io/";
const PATH_PREFIXES: [&str; 3] = ["repository.fluxcd.io/", "registry.fluxcd.io/", "tag.fluxcd.io/"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Switch {
    Off,
    On,
    /// Automated, but locked or ignored.
    Locked,
}

pub struct AnnotationSettings<'a> {
    object: &'a Node,
    /// Keys and values.
    annotations: Vec<(&'a str, &'a Node)>,
}

fn policy_of(key: &str) -> Option<&str> {
    PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix))
}

/// The container that an annotation filters the tags of.
pub fn filtered_by(key: &str) -> Option<&str> {
    key.strip_prefix(FILTER_PREFIX).or_else(|| policy_of(key)?.strip_prefix("tag."))
}

/// Whether an annotation means nothing once an object's images have markers.
pub fn is_about_updates(key: &str) -> bool {
    filtered_by(key).is_some()
        || matches!(
            policy_of(key),
            Some("automated" | "tag_all" | "locked" | "locked_user" | "locked_msg")
        )
        || PATH_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

impl<'a> AnnotationSettings<'a> {
    pub fn of(object: &'a Node) -> Self {
        let entries = object.at("metadata.annotations").map(Node::entries).unwrap_or_default();
        let set = entries.into_iter().filter(|(_, value)| !value.is_null());
        Self {
            object,
            annotations: set.filter_map(|(key, value)| Some((key.text()?, value))).collect(),
        }
    }

    /// The values of one policy, under any prefix.
    fn policy(&self, name: &str) -> impl Iterator<Item = &'a Node> {
        self.annotations
            .iter()
            .filter(move |(key, _)| policy_of(key) == Some(name))
            .map(|(_, value)| *value)
    }

    fn is_set(&self, name: &str) -> bool {
        self.policy(name).any(|value| value.text() == Some("true"))
    }

    /// The `automated` annotation that is in force.
    pub fn automated(&self) -> Option<&'a Node> {
        self.policy("automated").find(|value| value.text() == Some("true"))
    }

    pub fn is_locked(&self) -> bool {
        self.is_set("locked") || self.is_set("ignore")
    }

    pub fn switch(&self) -> Switch {
        match self.automated() {
            None => Switch::Off,
            Some(_) if self.is_locked() => Switch::Locked,
            Some(_) => Switch::On,
        }
    }

    /// A container's pattern, if it has one. Flux v1 picks at random between two that differ.
    pub fn filter(&self, container: &str) -> Result<Option<&'a Node>, Diagnostic> {
        let agreed = |what: &str, values: Vec<&'a Node>| {
            let first = values.first().copied();
            let Some((first, other)) =
                first.zip(values.iter().find(|value| value.text() != first.and_then(Node::text)))
            else {
                return Ok(first);
            };
            let cause = format!("{what} is set again, to something else than at {}", first.place());
            Err(Problem::new(cause, "keep one of the two")
                .at(Code::InvalidAnnotation, &other.place()))
        };
        agreed("`automated`", self.policy("automated").collect())?;
        let filters =
            self.annotations.iter().filter(|(key, _)| filtered_by(key) == Some(container));
        agreed(&format!("the filter of `{container}`"), filters.map(|(_, value)| *value).collect())
    }

    /// The object's images. Path annotations override what has their name or their values.
    pub fn images(&self) -> Vec<FoundFields<'a>> {
        let is_release = image_fields::is_release(self.object);
        let root = if is_release { self.object.at("spec.values") } else { Some(self.object) };
        let path = |prefix: &str, container: &str| {
            let named = self
                .annotations
                .iter()
                .find(|(key, _)| key.strip_prefix(prefix) == Some(container));
            named.map(|(_, value)| *value)
        };
        let mut mapped = BTreeMap::new();
        for (key, value) in &self.annotations {
            if let Some(container) = key.strip_prefix(PATH_PREFIXES[0]) {
                let others = [1, 2].map(|part| path(PATH_PREFIXES[part], container));
                mapped.insert(container, image_fields::at_paths(container, root, value, others));
            }
        }
        let mut found =
            root.filter(|_| is_release).map(image_fields::in_values).unwrap_or_default();
        found.extend(image_fields::in_containers(self.object));
        found.retain(|image| {
            let shares = |fields: &image_fields::ImageFields<'_>| {
                mapped.values().flatten().any(|other| std::ptr::eq(other.image, fields.image))
            };
            !mapped.contains_key(name_of(image)) && !image.as_ref().is_ok_and(shares)
        });
        found.extend(mapped.into_values());
        found
    }

    /// Annotations that look as if they did something, and do not.
    pub fn idle(&self, images: &[FoundFields<'_>]) -> Vec<Diagnostic> {
        let names = || images.iter().map(name_of).filter(|name| !name.is_empty());
        let is_on = self.switch() == Switch::On;
        let mut found = Vec::new();
        for (key, value) in &self.annotations {
            let text = value.text().unwrap_or_default();
            let is_near_true = text != "true"
                && ["true", "yes", "on", "1"].contains(&&*text.trim().to_lowercase());
            let part_of = PATH_PREFIXES[1..].iter().find_map(|prefix| key.strip_prefix(prefix));
            let has_path = |name: &str| {
                self.annotations
                    .iter()
                    .any(|(key, _)| key.strip_prefix(PATH_PREFIXES[0]) == Some(name))
            };
            let (why, remedy) = match (policy_of(key), filtered_by(key), part_of) {
                (Some("automated" | "locked" | "ignore"), ..) if is_near_true => {
                    (format!("only `true` counts, not `{text}`"), "write `\"true\"`".to_owned())
                }
                _ if !is_on => continue,
                (Some("tag_all"), ..) => (
                    "only `fluxctl` knew it, so a container without a filter of its own takes any tag".to_owned(),
                    format!("set `{FILTER_PREFIX}NAME` for each container"),
                ),
                (_, Some(name), _) if !images.is_empty() && names().all(|container| container != name) => (
                    format!("the object has no container `{name}`, and one without a filter takes any tag"),
                    match nearest(name, names()) {
                        Some(meant) => format!("did you mean `{meant}`?"),
                        None => format!("name one of its containers: {}", names().collect::<Vec<_>>().join(", ")),
                    },
                ),
                (.., Some(name)) if !has_path(name) => {
                    ("no path leads to its image".to_owned(), format!("add `{}{name}`", PATH_PREFIXES[0]))
                }
                _ => continue,
            };
            let problem = Problem::new(format!("`{key}` does nothing: {why}"), remedy);
            found.push(problem.at(Code::IdleAnnotation, &value.place()));
        }
        let in_template =
            self.object.at("spec.template").and_then(|template| Self::of(template).automated());
        found.extend(in_template.filter(|_| self.switch() == Switch::Off).map(|value| {
            Problem::new(
                "`automated` does nothing on a pod template",
                "move it to the object's own `metadata`",
            )
            .at(Code::IdleAnnotation, &value.place())
        }));
        found
    }
}

pub fn name_of<'a>(found: &'a FoundFields<'_>) -> &'a str {
    found.as_ref().map_or_else(|misfit| &*misfit.container, |fields| &fields.container)
}
