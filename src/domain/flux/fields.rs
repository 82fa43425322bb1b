//! Typed access to an object's fields. Every fault knows its field and line.

use std::collections::BTreeMap;

use super::envsubst::{left_in, unknown_variable};
use super::kind::Name;
use super::patterns::Patterns;
use crate::domain::types::diagnostic::{Code, Location, Problem};
use crate::domain::types::text::shorten;
use crate::domain::yaml::Node;
use crate::go::regexp::Pattern;

pub struct FieldError {
    pub location: Location,
    pub problem: Problem,
    /// `None` for the code of the object's kind.
    pub code: Option<Code>,
}

/// A field, which may be absent.
#[derive(Clone)]
pub struct Fields<'a> {
    /// `Err` if something is wrong on the way to it.
    node: Result<Option<&'a Node>, Problem>,
    path: String,
    /// The field, or else its nearest parent.
    nearest: &'a Node,
    /// Why a variable that is left in the object has no value.
    reason: &'a str,
    patterns: &'a Patterns,
}

impl<'a> Fields<'a> {
    pub fn root(node: &'a Node, reason: &'a str, patterns: &'a Patterns) -> Self {
        Self { node: Ok(Some(node)), path: String::new(), nearest: node, reason, patterns }
    }

    pub fn place(&self) -> Location {
        self.nearest.place()
    }

    pub fn get(&self, key: &str) -> Self {
        let map = self.node.as_ref().ok().and_then(|node| *node);
        self.child(key, map.into_iter().flat_map(|map| map.values_of(key)))
    }

    /// `values` are all that the map has for the key.
    fn child(&self, key: &str, values: impl IntoIterator<Item = &'a Node>) -> Self {
        let path = dotted(&self.path, key);
        let mut values = values.into_iter();
        let value = values.next();
        let node = match &self.node {
            _ if values.next().is_some() => {
                Err(Problem::new(format!("`{path}` is given twice"), "remove one of them"))
            }
            Ok(Some(node)) if node.is_map() => Ok(value.filter(|v| !v.is_null())),
            Ok(Some(_)) => Err(self.fault("is not a map", "give it keys and values").problem),
            absent_or_wrong => absent_or_wrong.clone(),
        };
        let nearest = node.as_ref().ok().and_then(|node| *node).unwrap_or(self.nearest);
        Self { node, path, nearest, ..*self }
    }

    /// `cause` continues a sentence that starts with the field's path.
    pub fn fault(&self, cause: &str, remedy: impl Into<String>) -> FieldError {
        let problem = Problem::new(format!("`{}` {cause}", self.path), remedy);
        FieldError { location: self.place(), problem, code: None }
    }

    fn node(&self) -> Result<Option<&'a Node>, FieldError> {
        self.node.clone().map_err(|problem| FieldError {
            location: self.place(),
            problem,
            code: None,
        })
    }

    pub fn is_present(&self) -> Result<bool, FieldError> {
        Ok(self.node()?.is_some())
    }

    /// The text, variables and all.
    pub fn raw(&self) -> Result<Option<&'a str>, FieldError> {
        let wrong = || self.fault("is not a string", "write one value, in quotes");
        self.node()?.map(|node| node.text().ok_or_else(wrong)).transpose()
    }

    fn text(&self) -> Result<Option<&'a str>, FieldError> {
        let text = self.raw()?;
        let Some(name) = text.and_then(left_in) else { return Ok(text) };
        let problem = unknown_variable(&self.path, name, self.reason);
        Err(FieldError { location: self.place(), problem, code: Some(Code::UnknownVariable) })
    }

    /// The text, unless it is absent or empty.
    pub fn filled(&self) -> Result<Option<&'a str>, FieldError> {
        Ok(self.text()?.filter(|text| !text.is_empty()))
    }

    pub fn required(&self) -> Result<&'a str, FieldError> {
        self.filled()?.ok_or_else(|| self.missing())
    }

    pub fn missing(&self) -> FieldError {
        self.fault("is missing", "add it, in this file or with a patch")
    }

    pub fn flag(&self) -> Result<bool, FieldError> {
        let wrong = || self.fault("is not a boolean", "write `true` or `false`, without quotes");
        self.text()?;
        self.node()?.map_or(Ok(false), |node| node.boolean().ok_or_else(wrong))
    }

    /// The meaning of the field's word, if it has one.
    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>, FieldError> {
        let Some(word) = self.filled()? else { return Ok(None) };
        let meaning = choices.iter().find(|(known, _)| *known == word).ok_or_else(|| {
            let known: Vec<_> = choices.iter().map(|(known, _)| format!("`{known}`")).collect();
            self.fault(&format!("is `{word}`"), format!("use {}", known.join(" or ")))
        })?;
        Ok(Some(meaning.1))
    }

    pub fn pattern(&self) -> Result<Pattern, FieldError> {
        let source = self.text()?.unwrap_or_default();
        self.patterns.compile(source, || self.place()).map_err(|reason| {
            let cause = format!("has the invalid pattern `{}`: {reason}", shorten(source, 400));
            self.fault(&cause, "write a regular expression in Go's syntax")
        })
    }

    pub fn list(&self) -> Result<Vec<Self>, FieldError> {
        let Some(node) = self.node()? else { return Ok(Vec::new()) };
        let items =
            node.items().ok_or_else(|| self.fault("is not a list", "start each item with `- `"))?;
        let item = |(index, node): (usize, &'a Node)| Self {
            node: Ok(Some(node)),
            path: format!("{}[{index}]", self.path),
            nearest: node,
            ..*self
        };
        Ok(items.enumerate().map(item).collect())
    }

    pub fn texts(&self) -> Result<Vec<String>, FieldError> {
        self.list()?.iter().map(|item| Ok(item.text()?.unwrap_or_default().to_owned())).collect()
    }

    pub fn strings(&self) -> Result<BTreeMap<String, String>, FieldError> {
        self.map_of(Self::text)
    }

    /// The same, variables and all.
    pub fn raw_strings(&self) -> Result<BTreeMap<String, String>, FieldError> {
        self.map_of(Self::raw)
    }

    fn map_of(
        &self,
        read: fn(&Self) -> Result<Option<&'a str>, FieldError>,
    ) -> Result<BTreeMap<String, String>, FieldError> {
        self.get("").node()?;
        let entries = self.node()?.map(Node::entries).unwrap_or_default();
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in entries.into_iter().filter_map(|(k, v)| Some((k.text()?, v))) {
            by_key.entry(key).or_default().push(value);
        }
        let pair = |(key, values): (&str, Vec<_>)| {
            Ok((key.to_owned(), read(&self.child(key, values))?.unwrap_or_default().to_owned()))
        };
        by_key.into_iter().map(pair).collect()
    }

    /// The `name` and `namespace` in this map.
    pub fn name(&self) -> Result<Name, FieldError> {
        let namespace = self.get("namespace").filled()?.map(str::to_owned);
        Ok(Name { namespace, name: self.get("name").required()?.to_owned() })
    }
}

/// The path of a key in the map at `path`, which is empty for the object itself.
pub fn dotted(path: &str, key: &str) -> String {
    [path, if path.is_empty() { "" } else { "." }, key].concat()
}
