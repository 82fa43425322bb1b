//! A document as a tree whose nodes know their file and line.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Style;
use crate::domain::types::diagnostic::Location;

/// What a value counts as, besides its text.
pub const VALUE_SIZE: usize = 32;

#[derive(Clone, Debug)]
pub struct Node {
    pub(super) file: Rc<str>,
    pub line: usize,
    pub(super) kind: NodeKind,
    /// Levels and bytes from here down, with aliases expanded.
    pub(super) depth: usize,
    pub(super) size: usize,
}

/// An alias shares the node of its anchor.
#[derive(Clone, Debug)]
pub enum NodeKind {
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
    pub fn place(&self) -> Location {
        Location::new(&self.file, self.line)
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// The bytes of its texts plus 32 for each value, with aliases expanded.
    pub fn size(&self) -> usize {
        self.size
    }

    /// A scalar's text as written: `1.10` stays `1.10`.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    fn plain(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Scalar { text, style: Style::Plain, .. } => Some(text),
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

    /// Whether it is text to Kubernetes and Helm, and not a number, a boolean or null.
    pub fn is_string(&self) -> bool {
        self.text().is_some() && !self.plain().is_some_and(super::quoting::is_typed)
    }

    /// The offset of a scalar in the text that it was parsed from.
    pub fn start(&self) -> usize {
        match self.kind {
            NodeKind::Scalar { start, .. } => start,
            _ => 0,
        }
    }

    pub fn items(&self) -> Option<impl Iterator<Item = &Node>> {
        match &self.kind {
            NodeKind::List(items) => Some(items.iter().map(Rc::as_ref)),
            _ => None,
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, NodeKind::Map(_))
    }

    /// A map's keys and values, followed by those that `<<` merges in.
    pub fn entries(&self) -> Vec<(&Node, &Node)> {
        self.pairs().into_iter().map(|[key, value]| (&**key, &**value)).collect()
    }

    fn own_pairs(&self) -> &[[Rc<Node>; 2]] {
        match &self.kind {
            NodeKind::Map(children) => children.as_chunks().0,
            _ => &[],
        }
    }

    fn unmerged_pairs(&self) -> impl Iterator<Item = &[Rc<Node>; 2]> {
        self.own_pairs().iter().filter(|[key, _]| key.plain() != Some("<<"))
    }

    /// The maps that `<<` merges in, in order of precedence.
    fn merged(&self) -> impl Iterator<Item = &Node> {
        let merges = self.own_pairs().iter().filter(|[key, _]| key.plain() == Some("<<"));
        let sources = merges.flat_map(|[_, merged]| match &merged.kind {
            NodeKind::List(maps) => maps.as_slice(),
            _ => std::slice::from_ref(merged),
        });
        sources.map(Rc::as_ref)
    }

    pub(super) fn pairs(&self) -> Vec<&[Rc<Node>; 2]> {
        let mut pairs: Vec<_> = self.unmerged_pairs().collect();
        if pairs.len() < self.own_pairs().len() {
            self.merge_into(&mut pairs.iter().map(|[key, _]| key.text()).collect(), &mut pairs);
        }
        pairs
    }

    fn merge_into<'a>(
        &'a self,
        taken: &mut HashSet<Option<&'a str>>,
        pairs: &mut Vec<&'a [Rc<Node>; 2]>,
    ) {
        for source in self.merged() {
            pairs.extend(source.unmerged_pairs().filter(|[key, _]| taken.insert(key.text())));
            source.merge_into(taken, pairs);
        }
    }

    /// The value of a map's key, even if it is null.
    pub fn entry(&self, key: &str) -> Option<&Node> {
        let own = self.own_pairs().iter().find(|[name, _]| name.text() == Some(key));
        own.map(|[_, value]| &**value).or_else(|| self.merged().find_map(|map| map.entry(key)))
    }

    /// All that [`Self::entries`] has for a key: several if it is given twice.
    pub fn values_of(&self, key: &str) -> impl Iterator<Item = &Node> {
        let own = self.own_pairs().iter().filter(move |[name, _]| name.text() == Some(key));
        self.entry(key).into_iter().chain(own.skip(1).map(|[_, value]| &**value))
    }

    /// For looking up many keys. Of two equal keys, the first counts.
    pub fn by_key(&self) -> HashMap<&str, &Node> {
        let entries = self.entries().into_iter().rev();
        entries.filter_map(|(key, value)| Some((key.text()?, value))).collect()
    }

    /// The value of a map's key. Null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).filter(|value| !value.is_null())
    }

    /// The value at the end of a path such as `spec.sourceRef.name`.
    pub fn at(&self, path: &str) -> Option<&Node> {
        path.split('.').try_fold(self, Node::get)
    }

    /// The text at the end of a path, unless it is empty.
    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path)?.text().filter(|text| !text.is_empty())
    }

    /// The items at the end of a path; none if there is no list.
    pub fn items_at(&self, path: &str) -> impl Iterator<Item = &Node> + use<'_> {
        self.at(path).and_then(Node::items).into_iter().flatten()
    }

    /// The keys and scalar values of the map at the end of a path.
    pub fn texts_at(&self, path: &str) -> impl Iterator<Item = (&str, &str)> + use<'_> {
        let entries = self.at(path).map(Node::entries).unwrap_or_default().into_iter();
        entries.filter_map(|(key, value)| {
            Some((key.text()?, if value.is_null() { "" } else { value.text()? }))
        })
    }

    pub fn is_true(&self, path: &str) -> bool {
        self.at(path).and_then(Node::boolean) == Some(true)
    }

    /// Whether the two hold the same, wherever and however they are written.
    pub fn equals(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (NodeKind::List(own), NodeKind::List(others)) => {
                own.len() == others.len() && own.iter().zip(others).all(|(a, b)| a.equals(b))
            }
            (NodeKind::Map(_), NodeKind::Map(_)) => {
                let (own, others) = (self.entries(), other.by_key());
                let is_shared = |(key, value): &(&Node, &Node)| {
                    key.text().and_then(|key| others.get(key)).is_some_and(|v| v.equals(value))
                };
                own.len() == other.entries().len() && own.iter().all(is_shared)
            }
            _ => self.text().is_some() && self.text() == other.text(),
        }
    }

    /// Whether any key or value in it passes the test.
    pub fn has_text(&self, test: &impl Fn(&str) -> bool) -> bool {
        match &self.kind {
            NodeKind::Scalar { text, .. } => test(text),
            NodeKind::List(children) | NodeKind::Map(children) => {
                children.iter().any(|child| child.has_text(test))
            }
        }
    }
}
