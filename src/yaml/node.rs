//! A document as a tree whose nodes know their line.

use std::rc::Rc;

use super::Style;

#[derive(Debug)]
pub struct Node {
    pub line: usize,
    pub(super) kind: Kind,
    /// Levels and nodes from here down, with aliases expanded.
    pub(super) depth: usize,
    pub(super) size: usize,
}

/// An alias shares the node of its anchor.
#[derive(Debug)]
pub(super) enum Kind {
    Scalar {
        text: String,
        style: Style,
        start: usize,
    },
    List(Vec<Rc<Node>>),
    /// Keys and values, alternating.
    Map(Vec<Rc<Node>>),
}

impl Node {
    /// A scalar's text as written: `1.10` stays `1.10`.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    fn plain(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, style: Style::Plain, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// By the rules of YAML 1.1, as Kubernetes reads it.
    pub fn boolean(&self) -> Option<bool> {
        match self.plain()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => Some(true),
            "false" | "no" | "n" | "off" => Some(false),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<impl Iterator<Item = &Node>> {
        match &self.kind {
            Kind::List(items) => Some(items.iter().map(Rc::as_ref)),
            _ => None,
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    /// A map's keys and values, followed by those that `<<` merges in.
    pub fn entries(&self) -> Vec<(&Node, &Node)> {
        let Kind::Map(children) = &self.kind else {
            return Vec::new();
        };
        let pairs = children.as_chunks().0.iter().map(|[key, value]| (&**key, &**value));
        let (merges, mut entries): (Vec<_>, Vec<_>) =
            pairs.partition(|(key, _)| key.plain() == Some("<<"));
        for (_, merged) in merges {
            let sources = merged.items().map_or_else(|| vec![merged], Iterator::collect);
            for (key, value) in sources.into_iter().flat_map(Node::entries) {
                if entries.iter().all(|(taken, _)| taken.text() != key.text()) {
                    entries.push((key, value));
                }
            }
        }
        entries
    }

    /// The value of a map's key. Null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let (_, value) = self.entries().into_iter().find(|(name, _)| name.text() == Some(key))?;
        (!value.is_null()).then_some(value)
    }
}
