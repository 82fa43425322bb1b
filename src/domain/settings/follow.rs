//! `follow` and `groups`: which references without a marker are updated, and in which automation.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::layers::PathPattern;
use super::reader::switch;
use crate::domain::types::setting::folded;
use crate::domain::types::tree::path;

/// The group of files that no other has.
const DEFAULT_GROUP: &str = "default";
/// Pushing a workflow file takes a right that other files do not need.
const WORKFLOWS_GROUP: &str = "workflows";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "FollowForm")]
pub enum Follow {
    #[default]
    Nothing,
    All,
    Images,
    Charts,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the forms that `Follow` reads")]
enum FollowForm {
    Kind(FollowedKind),
    Switch(bool),
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
#[expect(dead_code, reason = "it only describes the forms that `Follow` reads")]
enum FollowedKind {
    /// Images and charts.
    All,
    /// Container images only.
    Images,
    /// Helm charts only.
    Charts,
}

impl Follow {
    pub fn includes(self, is_chart: bool) -> bool {
        self == Self::All || self == if is_chart { Self::Charts } else { Self::Images }
    }
}

impl FromStr for Follow {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match (folded(word).as_str(), switch(word)) {
            ("all", _) | (_, Some(true)) => Ok(Self::All),
            ("none", _) | (_, Some(false)) => Ok(Self::Nothing),
            ("images" | "image", _) => Ok(Self::Images),
            ("charts" | "chart", _) => Ok(Self::Charts),
            _ => Err("expected `all`, `images`, `charts` or `false`"),
        }
    }
}

impl TryFrom<String> for Follow {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        word.parse()
    }
}

/// Each group's name and paths, in the file's order.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "std::collections::BTreeMap<String, Vec<PathPattern>>")]
pub struct Groups(pub Vec<(String, Vec<PathPattern>)>);

impl Groups {
    /// The name of the group that has a file.
    pub fn of(&self, file: &str) -> &str {
        if path::is_workflow(file) {
            return WORKFLOWS_GROUP;
        }
        let has = |paths: &[PathPattern]| paths.iter().any(|path| path.0.matches(file));
        self.0.iter().find(|(_, paths)| has(paths)).map_or(DEFAULT_GROUP, |(name, _)| name)
    }

    /// With those that need not be declared. A name may come twice.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str()).chain([DEFAULT_GROUP, WORKFLOWS_GROUP])
    }
}

impl<'de> Deserialize<'de> for Groups {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        field.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Groups {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map from each group's name to its paths")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, paths)) = map.next_entry::<String, _>()? {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            if name.is_empty() || !name.chars().all(is_plain) {
                let rule = "may have only letters, digits, `-`, `_` and `.`";
                return Err(A::Error::custom(format!("the name of the group `{name}` {rule}")));
            }
            self.0.push((name, paths));
        }
        Ok(self)
    }
}
