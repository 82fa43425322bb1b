//! Names each value of a file by where it is, such that the name outlasts edits around it.

use super::finders::markers;
use super::finders::markers::OwnerObject;
use crate::domain::flux::unpacked;
use crate::domain::policy::RefPart;
use crate::domain::yaml;
use crate::domain::yaml::{Node, Parsed};

/// Every scalar value with its object and path. An item of a list goes by its `name` if it has one.
pub fn of(parsed: &Parsed) -> Vec<(String, &Node)> {
    fn walk<'a>(address: String, node: &'a Node, found: &mut Vec<(String, &'a Node)>) {
        for (index, item) in node.items().into_iter().flatten().enumerate() {
            let name = item.text_at("name").map_or_else(|| index.to_string(), str::to_owned);
            walk(format!("{address}[{name}]"), item, found);
        }
        for (key, value) in node.entries() {
            walk(format!("{address}.{}", key.text().unwrap_or_default()), value, found);
        }
        found.extend(node.text().map(|_| (address, node)));
    }
    let mut found = Vec::new();
    for object in parsed.documents.iter().flat_map(|root| unpacked(root)) {
        let OwnerObject { kind, name, namespace, .. } = OwnerObject::of(object);
        walk(format!("{kind} {namespace}/{name} "), object, &mut found);
    }
    found
}

/// What [`Target::address`](super::Target::address) gives for a marked value.
pub fn of_marker(policy: &str, field: RefPart) -> String {
    format!("{policy} {field:?}")
}

/// The address and text of each value that could be a target, in an order that an edit of values
/// keeps. Empty if the file does not parse.
pub fn values(bytes: &[u8]) -> Vec<(String, String)> {
    let marked = markers::read("", bytes).map(|file| file.markers).unwrap_or_default();
    let marked =
        marked.into_iter().map(|one| (of_marker(&one.policy(), one.field), one.slot.value));
    let parsed = str::from_utf8(bytes)
        .ok()
        .and_then(|text| yaml::parse_file("", text).ok())
        .unwrap_or_default();
    let others = of(&parsed)
        .into_iter()
        .filter_map(|(address, node)| Some((address, parsed.slot(node)?.value.clone())));
    marked.chain(others).collect()
}
