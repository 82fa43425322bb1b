//! Makes new nodes from old ones. What is carried over keeps its place, so a field of a patched
//! object still knows which file put it there.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use super::Style;
use super::node::{Node, NodeKind, VALUE_SIZE};
use super::parse::MAX_DEPTH;

/// Kubernetes stores no object of over 1.5 MiB.
const MAX_OBJECT: usize = 4 << 20;

impl Node {
    pub(super) fn new(file: Rc<str>, line: usize, kind: NodeKind) -> Self {
        let (children, own) = match &kind {
            NodeKind::List(children) | NodeKind::Map(children) => (&children[..], VALUE_SIZE),
            NodeKind::Scalar { text, .. } => (&[][..], VALUE_SIZE + text.len()),
        };
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let size = children.iter().fold(own, |size, child| size.saturating_add(child.size));
        Self { file, line, kind, depth, size }
    }

    /// Nothing but a place, at which to make nodes.
    pub fn blank(file: &str, line: usize) -> Self {
        Self::new(file.into(), line, NodeKind::Map(Vec::new()))
    }

    /// Whether it has grown beyond what an object can be.
    pub fn is_oversized(&self) -> bool {
        self.depth > MAX_DEPTH || self.size > MAX_OBJECT
    }

    fn here(&self, kind: NodeKind) -> Self {
        Self::new(Rc::clone(&self.file), self.line, kind)
    }

    /// A string at this node's place.
    pub fn string(&self, text: impl Into<String>) -> Self {
        let is_literal = matches!(self.kind, NodeKind::Scalar { style: Style::Literal, .. });
        let style = if is_literal { Style::Literal } else { Style::DoubleQuoted };
        self.here(NodeKind::Scalar { text: text.into(), style, start: 0 })
    }

    /// A scalar without quotes at this node's place: its text decides its type.
    pub fn unquoted(&self, text: impl Into<String>) -> Self {
        self.here(NodeKind::Scalar { text: text.into(), style: Style::Plain, start: 0 })
    }

    /// A list at this node's place.
    pub fn list(&self, items: impl IntoIterator<Item = Node>) -> Self {
        self.here(NodeKind::List(items.into_iter().map(Rc::new).collect()))
    }

    /// A map at this node's place.
    pub fn map(&self, entries: impl IntoIterator<Item = (Node, Node)>) -> Self {
        let children = entries.into_iter().flat_map(|(key, value)| [key, value]);
        self.here(NodeKind::Map(children.map(Rc::new).collect()))
    }

    /// The same data as nodes, all at this node's place.
    pub fn json(&self, value: &Value) -> Self {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => self.list(items.iter().map(|item| self.json(item))),
            Value::Object(map) => self.map(map.iter().map(|(k, v)| (self.string(k), self.json(v)))),
            scalar => self.unquoted(scalar.to_string()),
        }
    }

    /// The reverse of [`Self::json`].
    pub fn data(&self) -> Value {
        match (self.items(), self.text()) {
            (Some(items), _) => items.map(Self::data).collect(),
            (_, Some(text)) if self.is_string() => text.into(),
            (_, Some(_)) if self.is_null() => Value::Null,
            (_, Some(text)) => {
                self.boolean().map(Value::from).or(text.parse().ok()).unwrap_or(text.into())
            }
            _ => self
                .entries()
                .iter()
                .filter_map(|(key, value)| Some((key.text()?, value.data())))
                .collect(),
        }
    }

    /// This map with a key set. A key that it has already stays where it is.
    pub fn with(&self, key: &Node, value: Node) -> Self {
        let mut children: Vec<_> = self.pairs().into_iter().flatten().cloned().collect();
        match children.iter().step_by(2).position(|name| name.text() == key.text()) {
            Some(index) => children[2 * index + 1] = Rc::new(value),
            None => children.extend([key.clone(), value].map(Rc::new)),
        }
        self.here(NodeKind::Map(children))
    }

    /// This map with many keys set, in one pass. A key without a value is removed.
    pub fn with_all(&self, changes: impl IntoIterator<Item = (Node, Option<Node>)>) -> Self {
        let mut pairs: Vec<_> = self.pairs().into_iter().cloned().map(Some).collect();
        let name = |key: &Node| key.text().map(str::to_owned);
        let mut positions = HashMap::<_, Vec<usize>>::new();
        for (index, [key, _]) in pairs.iter().flatten().enumerate() {
            positions.entry(name(key)).or_default().push(index);
        }
        for (key, value) in changes {
            let at = positions.entry(name(&key)).or_default();
            match (value.map(Rc::new), at.first().and_then(|&index| pairs[index].as_mut())) {
                (None, _) => at.drain(..).for_each(|index| pairs[index] = None),
                (Some(value), Some([_, old])) => *old = value,
                (Some(value), None) => {
                    at.push(pairs.len());
                    pairs.push(Some([Rc::new(key), value]));
                }
            }
        }
        self.here(NodeKind::Map(pairs.into_iter().flatten().flatten().collect()))
    }

    /// This map with a value set at the end of some keys. New keys and maps get the value's place.
    pub fn with_at(&self, keys: &[&str], value: Node) -> Self {
        let Some((key, rest)) = keys.split_first() else { return value };
        let inner = self.get(key).filter(|inner| inner.is_map());
        let inner = inner.cloned().unwrap_or_else(|| value.map([]));
        self.with(&value.string(*key), inner.with_at(rest, value))
    }

    /// This map with another laid over it, as Helm merges values. A null there removes the key.
    pub fn overlaid(&self, upper: &Self) -> Self {
        if !(self.is_map() && upper.is_map()) {
            return upper.clone();
        }
        let lower = self.by_key();
        self.with_all(upper.entries().into_iter().map(|(key, value)| {
            let below = key.text().and_then(|key| lower.get(key));
            let merged = below.map_or_else(|| value.clone(), |below| below.overlaid(value));
            (key.clone(), Some(merged).filter(|_| !value.is_null()))
        }))
    }

    pub fn without(&self, key: &str) -> Self {
        let kept = self.pairs().into_iter().filter(|[name, _]| name.text() != Some(key));
        self.here(NodeKind::Map(kept.flatten().cloned().collect()))
    }

    /// A copy in which `change` has replaced scalars, keys too. `None` if it replaced none.
    pub fn rewritten(&self, change: &mut impl FnMut(&Node) -> Option<Node>) -> Option<Self> {
        let (NodeKind::List(children) | NodeKind::Map(children)) = &self.kind else {
            return change(self);
        };
        let mut copy = None;
        for (index, child) in children.iter().enumerate() {
            if let Some(changed) = child.rewritten(change) {
                copy.get_or_insert_with(|| children.clone())[index] = Rc::new(changed);
            }
        }
        copy.map(|copy| {
            self.here(if self.is_map() { NodeKind::Map(copy) } else { NodeKind::List(copy) })
        })
    }
}
