//! Reads an ArtifactGenerator: the artifacts that it makes, and what each `copy` entry takes.

use std::rc::Rc;

use globset::GlobSet;
use serde_json::json;

use crate::domain::flux::kind::ObjectKind;
use crate::domain::flux::kustomize::{ArtifactCopy, Resource, glob, unknown_key};
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const KEYS: &str = "sources artifacts commonMetadata serviceAccountName";

/// The ExternalArtifacts of an ArtifactGenerator, each with the generator's sources and its copies.
pub fn generated(generator: &Resource) -> Vec<Resource> {
    let Some(spec) = generator.node().get("spec") else { return Vec::new() };
    let made = |entry: &Node| {
        let outline = entry.json(&json!({
            "apiVersion": format!("{}/v1", ObjectKind::ExternalArtifact.group()),
            "kind": ObjectKind::ExternalArtifact.name(),
            "metadata": {"name": entry.text_at("name"), "namespace": generator.id().namespace},
        }));
        let spec = entry.with_at(&["sources"], spec.get("sources")?.clone());
        Some(Resource::new(outline.with_at(&["spec"], spec)))
    };
    let mut all: Vec<_> = spec.items_at("artifacts").filter_map(made).collect();
    for fault in generator.faults.iter().chain(&unknown_key(spec, KEYS)) {
        all.iter_mut().for_each(|resource| resource.mark_unknown(fault));
    }
    all
}

/// The part of a pattern before its first wildcard.
pub fn literal_folder(pattern: &str) -> Option<String> {
    let parts = pattern.split('/').take_while(|part| !part.contains(WILDCARDS));
    path::clean(&parts.collect::<Vec<_>>().join("/"))
}

/// As the generator copies: `dir/**` loses its folder, any other pattern keeps its whole path, and
/// a plain path is copied as by `cp -r`.
pub fn copy(
    entry: &Node,
    pattern: &str,
    to: &str,
    is_file: impl Fn(&str) -> bool,
) -> Option<ArtifactCopy> {
    let (from, into) = (literal_folder(pattern)?, path::clean(to)?);
    let is_plain = !pattern.contains(WILDCARDS);
    let is_content = path::clean(pattern)? == path::join(&from, "**")?;
    let into = match is_plain {
        true if is_file(&from) && path::is_yaml(to) => into,
        true => path::join(&into, path::name(&from))?,
        false if is_content => into,
        false => path::join(&into, &from)?,
    };
    let set = |patterns: Vec<String>| {
        let with_content =
            patterns.into_iter().flat_map(|pattern| [format!("{pattern}/**"), pattern]);
        GlobSet::new(with_content.map(|pattern| glob(&pattern)).collect::<Option<Vec<_>>>()?).ok()
    };
    let excluded = entry.items_at("exclude").filter_map(Node::text).flat_map(|pattern| {
        let depth = if pattern.contains('/') { "" } else { "**/" };
        let inside = path::join(&globset::escape(&from), &format!("{depth}{pattern}"));
        inside.into_iter().chain([pattern.to_owned()])
    });
    let only = if is_plain || is_content { None } else { Some(set(vec![path::clean(pattern)?])?) };
    Some(ArtifactCopy {
        only,
        except: set(excluded.collect())?,
        ..ArtifactCopy::new(Rc::default(), &from, &into)
    })
}
