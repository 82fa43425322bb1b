//! Guesses what a file that does not parse was meant to hold. A guess only ever stops an update, so
//! that a namesake from another cluster, or a base without its patches, does not take its place.

use std::sync::LazyLock;

use serde_json::json;

use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::text::regex;
use crate::domain::yaml::{Node, narrowed};
use regex::Regex;

/// The outline of each Flux object, at the place of `at`.
pub fn objects(bytes: &[u8], at: &Node) -> Vec<Node> {
    static OBJECT_START: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m-u)^---|^ *- +apiVersion:"));
    static API: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)(\w+\.toolkit\.fluxcd\.io)/v\w*"));
    static KIND: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?-u)\bkind["':\s]+(\w+)"#));
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?s)^.*?[[:space:]{,"']name["']?:["' ]*([a-z0-9.-]+)"#));
    static LOCATION: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"[[:space:]{,"'](path|url)["']?:["' ]*([^[:space:]"',}]+)"#));
    let narrow = narrowed(bytes);
    let text = String::from_utf8_lossy(&narrow);
    let outline = |object: &str| {
        let api = API.captures(object)?;
        let named = |name: &str| {
            ObjectKind::ALL.into_iter().find(|k| k.name() == name && k.group() == &api[1])
        };
        let kind = KIND.captures_iter(object).find_map(|found| named(&found[1]))?;
        let name_in = |key| Some(NAME.captures(object.split_once(key)?.1)?[1].to_owned());
        let location = |key| {
            let mut found = LOCATION.captures_iter(object);
            found.find(|found| &found[1] == key).map(|found| found[2].to_owned())
        };
        Some(at.json(&json!({
            "apiVersion": &api[0],
            "kind": kind.name(),
            "metadata": {"name": name_in("metadata")},
            "spec": {
                "path": location("path"),
                "url": location("url"),
                "sourceRef": {"kind": ObjectKind::Source.name(), "name": name_in("sourceRef")},
            },
        })))
    };
    OBJECT_START.split(&text).filter_map(outline).collect()
}

/// Every word that could be a path.
pub fn paths(bytes: &[u8]) -> Vec<String> {
    let narrow = narrowed(bytes);
    let text = String::from_utf8_lossy(&narrow);
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let words =
        lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "[]{},\"'".contains(c)));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
