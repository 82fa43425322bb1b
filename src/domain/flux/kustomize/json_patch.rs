//! A JSON patch (RFC 6902) on nodes, which keep their places; a crate's JSON values would not.

use crate::domain::types::diagnostic::Location;
use crate::domain::yaml::Node;

/// Each copies the map or list that it changes.
const MAX_OPERATIONS: usize = 1000;

#[derive(Clone, Copy)]
enum Step<'a> {
    Add(&'a Node),
    Replace(&'a Node),
    Remove,
}

/// The patched object, or the place of the operation that fails and the reason.
pub fn apply(object: &Node, operations: &Node) -> Result<Node, (Location, String)> {
    if let Some(excess) = operations.items().and_then(|mut all| all.nth(MAX_OPERATIONS)) {
        return Err((excess.place(), format!("it has over {MAX_OPERATIONS} operations")));
    }
    // Kustomize has put annotations of its own there, so a patch can add to them.
    let object = match object.at("metadata.annotations") {
        Some(_) => object.clone(),
        None => object.with_at(&["metadata", "annotations"], object.map([])),
    };
    operations.items().into_iter().flatten().try_fold(object, |object, operation| {
        let patched =
            perform(&object, operation).and_then(|patched| match patched.is_oversized() {
                true => Err("it makes the object too large".to_owned()),
                false => Ok(patched),
            });
        patched.map_err(|reason| (operation.place(), reason))
    })
}

fn perform(object: &Node, operation: &Node) -> Result<Node, String> {
    let pointer = |key| operation.get(key).and_then(Node::text).ok_or(format!("it has no `{key}`"));
    let value = || operation.entry("value").ok_or("it has no `value`");
    let null = operation.unquoted("null");
    let absent = |pointer: &str| format!("`{pointer}` does not exist");
    let read = |pointer: &str| {
        let found = keys(pointer).and_then(|keys| keys.iter().try_fold(object, |n, k| child(n, k)));
        found.ok_or_else(|| absent(pointer))
    };
    let write = |object: &Node, pointer: &str, step| {
        let written = keys(pointer).and_then(|keys| change(object, &keys, step, operation));
        written.ok_or_else(|| format!("`{pointer}` or its parent does not exist"))
    };
    let path = pointer("path")?;
    match pointer("op")? {
        "add" => write(object, path, Step::Add(value()?)),
        "replace" => write(object, path, Step::Replace(value()?)),
        "remove" => write(object, path, Step::Remove),
        "copy" => {
            // In kustomize, a key that a map lacks is copied as null.
            let from = pointer("from")?;
            let parent = from.rsplit_once('/').and_then(|(parent, _)| read(parent).ok());
            let value = read(from)
                .or_else(|why| parent.filter(|p| p.is_map()).and(Some(&null)).ok_or(why))?;
            write(object, path, Step::Add(value))
        }
        "move" => {
            let from = pointer("from")?;
            write(&write(object, from, Step::Remove)?, path, Step::Add(read(from)?))
        }
        "test" => match (read(path), value()?) {
            (Ok(found), wanted) if found.equals(wanted) => Ok(object.clone()),
            (Err(_), wanted) if wanted.is_null() => Ok(object.clone()),
            _ => Err(format!("the test of `{path}` fails")),
        },
        other => Err(format!("`{other}` is no operation")),
    }
}

/// What stands before the first `/` is ignored, as in kustomize.
fn keys(pointer: &str) -> Option<Vec<String>> {
    let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
    (pointer.is_empty() || pointer.contains('/')).then(|| keys.collect())
}

fn child<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    let Some(items) = node.items() else { return node.entry(key) };
    let items: Vec<_> = items.collect();
    items.get(position(key, items.len())?).copied()
}

/// A negative index counts from the end.
fn position(key: &str, length: usize) -> Option<usize> {
    let index: isize = key.parse().ok()?;
    let index = if index < 0 { length.checked_add_signed(index)? } else { index.unsigned_abs() };
    (index < length).then_some(index)
}

/// New keys get the place of `operation`.
fn change(node: &Node, keys: &[String], step: Step<'_>, operation: &Node) -> Option<Node> {
    let (key, rest) = match (keys.split_first(), step) {
        (Some(split), _) => split,
        (None, Step::Add(value) | Step::Replace(value)) => return Some(value.clone()),
        (None, Step::Remove) => return None,
    };
    if !rest.is_empty() {
        let inner = change(child(node, key)?, rest, step, operation)?;
        return change(node, &keys[..1], Step::Replace(&inner), operation);
    }
    let Some(items) = node.items() else {
        return match step {
            _ if !node.is_map() => None,
            // Kustomize replaces a key that is not there, too.
            Step::Add(value) | Step::Replace(value) => {
                Some(node.with(&operation.string(key), value.clone()))
            }
            Step::Remove => node.entry(key).map(|_| node.without(key)),
        };
    };
    let mut items: Vec<_> = items.cloned().collect();
    let length = items.len();
    match step {
        Step::Add(value) if key == "-" => items.push(value.clone()),
        Step::Add(value) => items.insert(position(key, length + 1)?, value.clone()),
        Step::Replace(value) => items[position(key, length)?] = value.clone(),
        Step::Remove => drop(items.remove(position(key, length)?)),
    }
    Some(node.list(items))
}
