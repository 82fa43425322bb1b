//! Typed access to an object's fields. Every fault knows its field and line.

use std::collections::BTreeMap;

use crate::diagnostic::Problem;
use crate::policy::Pattern;
use crate::yaml::Node;

pub struct Fault {
    pub line: usize,
    pub problem: Problem,
}

/// A field, which may be absent.
#[derive(Clone)]
pub struct Fields<'a> {
    /// `Err` if something is wrong on the way to it.
    node: Result<Option<&'a Node>, Problem>,
    path: String,
    /// Of an absent field, the line of its nearest parent.
    pub line: usize,
}

impl<'a> Fields<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { node: Ok(Some(node)), path: String::new(), line: node.line }
    }

    pub fn get(&self, key: &str) -> Self {
        let path =
            if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        let is_key = |(name, _): &&(&Node, &Node)| name.text() == Some(key);
        let node = match &self.node {
            Ok(Some(node)) if node.entries().iter().filter(is_key).count() > 1 => {
                Err(Problem::new(format!("`{path}` is given twice"), "remove one of them"))
            }
            Ok(Some(node)) if node.is_map() => Ok(node.get(key)),
            Ok(Some(_)) => Err(self.fault("is not a map", "give it keys and values").problem),
            absent_or_wrong => absent_or_wrong.clone(),
        };
        let line = node.as_ref().ok().and_then(|node| *node).map_or(self.line, |node| node.line);
        Self { node, path, line }
    }

    /// `cause` continues a sentence that starts with the field's path.
    pub fn fault(&self, cause: &str, remedy: impl Into<String>) -> Fault {
        Fault { line: self.line, problem: Problem::new(format!("`{}` {cause}", self.path), remedy) }
    }

    fn node(&self) -> Result<Option<&'a Node>, Fault> {
        self.node.clone().map_err(|problem| Fault { line: self.line, problem })
    }

    pub fn is_present(&self) -> Result<bool, Fault> {
        Ok(self.node()?.is_some())
    }

    fn text(&self) -> Result<Option<&'a str>, Fault> {
        let wrong = || self.fault("is not a string", "write one value, in quotes");
        self.node()?.map(|node| node.text().ok_or_else(wrong)).transpose()
    }

    /// The text, unless it is absent or empty.
    pub fn filled(&self) -> Result<Option<&'a str>, Fault> {
        Ok(self.text()?.filter(|text| !text.is_empty()))
    }

    pub fn required(&self) -> Result<&'a str, Fault> {
        self.filled()?.ok_or_else(|| self.missing())
    }

    pub fn missing(&self) -> Fault {
        self.fault("is missing", "add it in this file; patches and overlays are not applied")
    }

    pub fn flag(&self) -> Result<bool, Fault> {
        let wrong = || self.fault("is not a boolean", "write `true` or `false`, without quotes");
        self.node()?.map_or(Ok(false), |node| node.boolean().ok_or_else(wrong))
    }

    /// The meaning of the field's word, if it has one.
    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>, Fault> {
        let Some(word) = self.filled()? else { return Ok(None) };
        let meaning = choices.iter().find(|(known, _)| *known == word).ok_or_else(|| {
            let known: Vec<_> = choices.iter().map(|(known, _)| format!("`{known}`")).collect();
            self.fault(&format!("is `{word}`"), format!("use {}", known.join(" or ")))
        })?;
        Ok(Some(meaning.1))
    }

    pub fn pattern(&self) -> Result<Pattern, Fault> {
        let source = self.text()?.unwrap_or_default();
        Pattern::new(source).map_err(|reason| {
            let cause = format!("has the invalid pattern `{source}`: {reason}");
            self.fault(&cause, "write a regular expression in Go's syntax")
        })
    }

    pub fn list(&self) -> Result<Vec<Self>, Fault> {
        let Some(node) = self.node()? else { return Ok(Vec::new()) };
        let items =
            node.items().ok_or_else(|| self.fault("is not a list", "start each item with `- `"))?;
        let item = |(index, node): (usize, &'a Node)| Self {
            node: Ok(Some(node)),
            path: format!("{}[{index}]", self.path),
            line: node.line,
        };
        Ok(items.enumerate().map(item).collect())
    }

    pub fn texts(&self) -> Result<Vec<String>, Fault> {
        self.list()?.iter().map(|item| Ok(item.text()?.unwrap_or_default().to_owned())).collect()
    }

    pub fn strings(&self) -> Result<BTreeMap<String, String>, Fault> {
        self.get("").node()?;
        let entries = self.node()?.map(Node::entries).unwrap_or_default();
        let keys = entries.into_iter().filter_map(|(key, _)| key.text());
        keys.map(|key| Ok((key.to_owned(), self.get(key).text()?.unwrap_or_default().to_owned())))
            .collect()
    }
}
