//! A strategic merge patch, as kustomize applies it to a kind whose schema it does not know: maps
//! merge, lists are replaced as they are written, null deletes.

use crate::domain::types::diagnostic::Location;
use crate::domain::yaml::Node;

const DIRECTIVE: &str = "$patch";

/// `None` if the patch deletes the object. Its API version and namespace stay, and so do its name
/// and kind unless `entry` allows their change. An error has the place and the reason.
pub fn apply(
    object: &Node,
    patch: &Node,
    entry: &Node,
) -> Result<Option<Node>, (Location, String)> {
    // Kustomize throws the result of replacing a whole object away.
    if patch.text_at(DIRECTIVE) == Some("replace") {
        return Ok(Some(object.clone()));
    }
    let Some(mut merged) = merge(Some(object), patch)? else { return Ok(None) };
    for (keys, may_change) in [
        (&["apiVersion"][..], false),
        (&["kind"], entry.is_true("options.allowKindChange")),
        (&["metadata", "name"], entry.is_true("options.allowNameChange")),
        (&["metadata", "namespace"], false),
    ] {
        merged = match (object.at(&keys.join(".")), merged.get("metadata")) {
            _ if may_change => merged,
            (Some(own), _) => merged.with_at(keys, own.clone()),
            (None, Some(metadata)) if keys.contains(&"namespace") => {
                merged.with_at(&["metadata"], metadata.without("namespace"))
            }
            (None, _) => merged,
        };
    }
    Ok(Some(merged))
}

/// The patch with its labels and annotations as text, so that null deletes none of them. Kustomize
/// reads all merge patches so, but for an entry of `patches` without a target.
pub fn with_metadata_as_text(patch: &Node) -> Node {
    let mut as_text = |value: &Node| Some(value.string(value.text().filter(|_| value.is_null())?));
    let Some(mut metadata) = patch.get("metadata").cloned() else { return patch.clone() };
    for section in ["labels", "annotations"] {
        metadata = match metadata.get(section) {
            Some(pairs) => {
                let pairs = pairs.rewritten(&mut as_text).unwrap_or_else(|| pairs.clone());
                metadata.with_at(&[section], pairs)
            }
            None => metadata.without(section),
        };
    }
    patch.with_at(&["metadata"], metadata)
}

/// Kustomize keeps an object's former names among its annotations.
pub fn drops_annotations(patch: &Node) -> bool {
    let annotations = patch.get("metadata").and_then(|metadata| metadata.entry("annotations"));
    let drops =
        |all: &Node| all.is_null() || matches!(all.text_at(DIRECTIVE), Some("delete" | "replace"));
    annotations.is_some_and(drops) && patch.get(DIRECTIVE).is_none()
}

fn shape(node: &Node) -> &'static str {
    match node.text() {
        Some(_) => "a single value",
        None if node.is_map() => "a map",
        None => "a list",
    }
}

fn merge(old: Option<&Node>, patch: &Node) -> Result<Option<Node>, (Location, String)> {
    if patch.is_null() {
        return Ok(None);
    }
    if let Some(old) = old.filter(|old| shape(old) != shape(patch)) {
        return Err((
            patch.place(),
            format!("it puts {} in place of {}", shape(patch), shape(old)),
        ));
    }
    if !patch.is_map() {
        return Ok(Some(patch.clone()));
    }
    let base = match (patch.text_at(DIRECTIVE), old) {
        (Some("delete"), _) => return Ok(None),
        (Some("replace"), Some(old)) => old.map([]),
        (None | Some("merge"), Some(old)) => old.clone(),
        (None | Some("merge" | "replace"), None) => patch.map([]),
        (Some(other), _) => {
            let reason = format!("`{DIRECTIVE}` is `{other}`, not `merge`, `replace` or `delete`");
            return Err((patch.place(), reason));
        }
    };
    let (olds, mut changes) = (base.by_key(), Vec::new());
    for (key, value) in patch.entries() {
        let Some(name) = key.text().filter(|name| *name != DIRECTIVE) else { continue };
        let old = olds.get(name).copied().filter(|old| !old.is_null());
        changes.push((key.clone(), merge(old, value)?));
    }
    Ok(Some(base.with_all(changes)))
}
