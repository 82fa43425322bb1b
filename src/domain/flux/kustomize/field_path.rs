//! Paths into an object, as `replacements` and field specs write them.

use crate::domain::yaml::Node;
use crate::go::regexp::Pattern;

#[derive(Clone, Debug, PartialEq)]
pub enum PathStep {
    /// A key of a map, or a position in a list.
    Key(String),
    /// `[key=value]`: the items with that value. Without a key, the item is the value.
    Where(String, String),
    Every,
}

/// Such as `spec.items.[name=web].labels.[a.b/c]`.
pub fn dotted(path: &str) -> Vec<PathStep> {
    let mut parts = Vec::<String>::new();
    for part in path.trim_start_matches('.').split('.') {
        match parts.last_mut() {
            Some(last) if last.ends_with('\\') => {
                last.replace_range(last.len() - 1.., &format!(".{part}"))
            }
            Some(last) if last.starts_with('[') && !last.ends_with(']') => {
                *last += &format!(".{part}")
            }
            _ => parts.push(part.to_owned()),
        }
    }
    let step = |part: String| match part.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inside) => match inside.split_once('=') {
            Some((key, value)) => PathStep::Where(key.to_owned(), value.to_owned()),
            None => PathStep::Key(inside.to_owned()),
        },
        None if part == "*" => PathStep::Every,
        None => PathStep::Key(part),
    };
    parts.into_iter().map(step).collect()
}

/// The first value at a path.
pub fn read<'a>(node: &'a Node, steps: &[PathStep]) -> Option<&'a Node> {
    steps.iter().try_fold(node, |node, step| match (step, node.items()) {
        (PathStep::Key(key), None) => node.get(key),
        (PathStep::Key(key), Some(items)) if key == "-" => items.last(),
        (PathStep::Key(key), Some(mut items)) => items.nth(key.parse().ok()?),
        (PathStep::Where(key, value), items) => {
            items?.find(|item| compared(item, key) == Some(value))
        }
        (PathStep::Every, _) => None,
    })
}

fn compared<'a>(item: &'a Node, key: &str) -> Option<&'a str> {
    if key.is_empty() { item.text() } else { item.get(key)?.text() }
}

/// Gives the new value of a field from its old one, if it has one.
pub type FieldUpdate<'a> = &'a dyn Fn(Option<&Node>) -> Option<Node>;

/// `node` with every value at a path changed; `None` if there is none, or `change` fails. With
/// `create`, missing fields are made at that place.
pub fn write(
    node: Option<&Node>,
    steps: &[PathStep],
    create: Option<&Node>,
    change: FieldUpdate<'_>,
) -> Option<Node> {
    let Some((step, rest)) = steps.split_first() else {
        return node.or(create).and_then(|_| change(node));
    };
    let node = node.filter(|node| !node.is_null());
    let at = node.or(create)?;
    let mut items: Vec<_> = node.and_then(Node::items).into_iter().flatten().cloned().collect();
    let chosen: Vec<_> = match step {
        PathStep::Key(key) => match key.parse::<usize>() {
            Ok(index) if node.is_none_or(|node| node.items().is_some()) => vec![index],
            Ok(_) => return None,
            Err(_) => {
                let map = node.map_or(Some(at.map([])), |old| old.is_map().then(|| old.clone()))?;
                let inner = write(map.entry(key), rest, create, change)?;
                return Some(map.with(&inner.string(key), inner));
            }
        },
        _ if node.is_some_and(|node| node.items().is_none()) => return None,
        PathStep::Every => (0..items.len()).collect(),
        PathStep::Where(key, value) => {
            // Here kustomize takes the value for a pattern, which any part of the text may match.
            let pattern = Pattern::small(value).ok()?;
            let fits = |item| compared(item, key).is_some_and(|text| pattern.is_match(text));
            let mut fitting: Vec<_> = (0..items.len()).filter(|&at| fits(&items[at])).collect();
            if let Some(at) = create.filter(|_| fitting.is_empty()) {
                let value = at.string(value);
                fitting.push(items.len());
                items.push(if key.is_empty() { value } else { at.map([(at.string(key), value)]) });
            }
            fitting
        }
    };
    let mut is_changed = false;
    for index in chosen {
        let is_within = index <= items.len();
        let Some(new) = write(items.get(index), rest, create, change).filter(|_| is_within) else {
            continue;
        };
        items.splice(index..items.len().min(index + 1), [new]);
        is_changed = true;
    }
    is_changed.then(|| at.list(items))
}

/// The same for the path of a field spec, such as `spec/items/name`, which goes through lists.
pub fn write_through(
    node: Option<&Node>,
    keys: &[&str],
    create: Option<&Node>,
    change: FieldUpdate<'_>,
) -> Option<Node> {
    if let Some((list, items)) = node.zip(node.and_then(Node::items)) {
        let changed = |item| write_through(Some(item), keys, create, change);
        return Some(list.list(items.map(|item| changed(item).unwrap_or_else(|| item.clone()))));
    }
    let Some((key, rest)) = keys.split_first() else {
        return node.or(create).and_then(|_| change(node));
    };
    let (name, create) = key.strip_suffix("[]").map_or((*key, create), |name| (name, None));
    let map = node.map_or(create.map(|at| at.map([])), |old| old.is_map().then(|| old.clone()))?;
    let inner = write_through(map.get(name), rest, create, change)?;
    Some(map.with(&inner.string(name), inner))
}
