//! Finds image objects that are there but cannot be read, such as one in a release's values. Each
//! becomes a nameless stand-in. So its absence proves nothing, and no implicit automation serves.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::json;

use super::resource::Resource;
use super::target;
use super::target::PatchTarget;
use crate::domain::flux::kind::{ObjectKind, group_and_version};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml;
use crate::domain::yaml::{MAX_NESTED_BLOCKS, Node};

pub fn stand_in(kind: ObjectKind, at: &Node, fault: Diagnostic) -> Resource {
    let outline = json!({"apiVersion": format!("{}/v1", kind.group()), "kind": kind.name()});
    Resource::guess(at.json(&outline), Some(fault))
}

/// `how` completes "an ImagePolicy …".
pub fn unread(kind: ObjectKind, at: &Node, how: &str) -> Resource {
    let outcome = match kind {
        ObjectKind::Automation => {
            "so it updates nothing, and no implicit automation takes its place"
        }
        _ => "so it is not used",
    };
    let cause = format!("an {} {how}, {outcome}", kind.name());
    let problem = Problem::new(cause, "define it in a plain manifest of this repository");
    stand_in(kind, at, problem.at(Code::UnreadObject, &at.place()))
}

/// For a patch, or its target, that finds no object. The stand-in keeps it as its `target`.
pub fn patched(kind: ObjectKind, patch: &Node, how: &str) -> Resource {
    let mut made = unread(kind, patch, how);
    made.set(&["target"], patch.clone());
    made
}

/// Whether the patch of such a stand-in would change an object.
pub fn is_aimed_at(stand_in: &Resource, object: &Resource) -> bool {
    let Some(patch) = stand_in.node().get("target") else { return false };
    stand_in.kind() == object.kind()
        && match patch.get("metadata") {
            Some(_) => target::nearly_names(patch, object),
            None => PatchTarget::read(patch).ok().is_none_or(|target| target.selects(object)),
        }
}

/// Whether a file has a word that [`inside`] looks for as a key.
pub fn may_have_key(bytes: &[u8]) -> bool {
    static KEY: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?-u)(?:e[Aa]|[-_]a)utomations?["']?\s*:"#).ok());
    KEY.as_ref().is_none_or(|key| key.is_match(bytes))
}

/// The stand-ins for all that lies inside a document. `is_values` says that it is a chart's values.
pub fn inside(document: &Node, is_values: bool) -> Vec<Resource> {
    let mut found = Vec::new();
    below(document, is_values, 0, &mut found);
    found.sort_by_key(|(kind, _)| *kind);
    let is_target = |at: &Node| at.text_at("kind").is_some() && !has_content(at);
    found.dedup_by(|(a, at), (b, _)| a == b && !is_target(at));
    let how = match document.text_at("kind") {
        Some(kind) => format!("stands inside this {kind}, which is not rendered"),
        None => "stands inside this file, but not as an object".to_owned(),
    };
    let stand_in = |(kind, at): &(ObjectKind, Node)| match is_target(at) {
        true => patched(*kind, at, &how),
        false => unread(*kind, at, &how),
    };
    found.iter().map(stand_in).collect()
}

/// The image kinds whose definition a text seems to hold.
pub fn in_text(text: &str) -> impl Iterator<Item = ObjectKind> {
    let is_defined = |kind: &ObjectKind| super::files::declares(text.as_bytes(), kind.name());
    ObjectKind::IMAGE.into_iter().filter(is_defined).filter(|_| text.contains("metadata"))
}

fn below(node: &Node, is_values: bool, nesting: usize, found: &mut Vec<(ObjectKind, Node)>) {
    if let Some(text) = node.text().filter(|text| may_hold_yaml(text)) {
        match yaml::parse_inner(node).ok().filter(|_| nesting < MAX_NESTED_BLOCKS) {
            Some(all) if all.iter().all(|root| root.text().is_none() || root.is_null()) => {
                all.iter().for_each(|root| visit(root, is_values, nesting + 1, found));
            }
            _ => found.extend(in_text(text).map(|kind| (kind, node.clone()))),
        }
    }
    node.items().into_iter().flatten().for_each(|item| visit(item, is_values, nesting, found));
    for (key, value) in node.entries() {
        let name = key.text().unwrap_or_default();
        if is_values && switches_automation_on(name, value) {
            found.push((ObjectKind::Automation, key.clone()));
        }
        if name == "target" {
            found.extend(image_kind(value).map(|kind| (kind, value.clone())));
        }
        visit(value, is_values || name.starts_with("values"), nesting, found);
    }
}

/// A reference, such as an Alert's, has a kind and a name but no content.
fn has_content(node: &Node) -> bool {
    ["metadata", "spec", "data"].iter().any(|key| node.get(key).is_some())
}

fn visit(node: &Node, is_values: bool, nesting: usize, found: &mut Vec<(ObjectKind, Node)>) {
    match image_kind(node).filter(|_| has_content(node)) {
        Some(kind) => found.push((kind, node.clone())),
        None => below(node, is_values, nesting, found),
    }
}

fn may_hold_yaml(text: &str) -> bool {
    text.contains(':') && (text.contains("Image") || may_have_key(text.as_bytes()))
}

/// The image kind that an object or a patch's target names.
pub fn image_kind(node: &Node) -> Option<ObjectKind> {
    let kind =
        ObjectKind::IMAGE.into_iter().find(|kind| node.text_at("kind") == Some(kind.name()))?;
    // Other projects have an ImagePolicy too.
    let group = node.text_at("group").unwrap_or(group_and_version(node).0);
    (kind == ObjectKind::Automation || group.is_empty() || group == kind.group()).then_some(kind)
}

fn switches_automation_on(key: &str, value: &Node) -> bool {
    let key = key.replace(['-', '_'], "").to_ascii_lowercase();
    let is_off = |switch: &str| value.get(switch).and_then(Node::boolean) == Some(false);
    let is_filled = !value.entries().is_empty() || value.items().is_some_and(|all| all.count() > 0);
    ["imageautomation", "updateautomation"]
        .iter()
        .any(|ending| key.trim_end_matches('s').ends_with(ending))
        && (is_filled || value.boolean() == Some(true))
        && !["enabled", "enable", "create"].into_iter().any(is_off)
}
