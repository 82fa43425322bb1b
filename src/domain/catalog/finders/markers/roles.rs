//! Tells the tags that only describe an object from those that choose its image.

use std::collections::BTreeMap;

use crate::domain::catalog::value::Role;
use crate::domain::yaml;
use crate::domain::yaml::{MAX_NESTED_BLOCKS, Node};

/// The roles in a document, by the line and text of a value.
#[derive(Default)]
pub struct Roles(BTreeMap<(usize, String), Role>);

impl Roles {
    pub fn of(document: &Node) -> Self {
        let mut roles = Self::default();
        roles.walk(document, Role::Other, 0);
        roles
    }

    pub fn at(&self, line: usize, value: &str) -> Role {
        self.0.get(&(line, value.to_owned())).copied().unwrap_or_default()
    }

    fn walk(&mut self, node: &Node, role: Role, nesting: usize) {
        match node.text() {
            Some(text) if text.contains("$imagepolicy") && nesting < MAX_NESTED_BLOCKS => {
                let inner = yaml::parse_inner(node).unwrap_or_default();
                inner.iter().for_each(|root| self.walk(root, Role::Other, nesting + 1));
            }
            // An alias shares its anchor's place, and must be valid wherever it stands.
            Some(text) if role != Role::Other => {
                let known = self.0.entry((node.line, text.to_owned())).or_insert(role);
                *known = role.min(*known);
            }
            _ => {}
        }
        node.items().into_iter().flatten().for_each(|item| self.walk(item, role, nesting));
        let patched = node.get("op").and(node.text_at("path"));
        for (key, value) in node.entries() {
            let own = match (key.text().unwrap_or_default(), patched) {
                ("value", Some(path)) => path.split('/').map(under).min().unwrap_or_default(),
                ("pairs" | "values", _) => role,
                _ if value.text().is_some() => role,
                (key, _) => under(key),
            };
            self.walk(value, own, nesting);
        }
    }
}

/// The role of the values right under a key.
fn under(key: &str) -> Role {
    let key = key.to_ascii_lowercase();
    if ["labels", "selector", "matchexpressions"].iter().any(|end| key.ends_with(end)) {
        Role::Label
    } else if ["annotations", "env", "envvars"].iter().any(|end| key.ends_with(end)) {
        Role::Remark
    } else {
        Role::Other
    }
}
