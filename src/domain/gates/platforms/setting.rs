//! The value of `platforms`.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

/// The platforms whose loss holds a tag. `false` checks nothing.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[serde(untagged)]
pub enum Platforms {
    Switch(bool),
    Listed(Vec<Platform>),
}

/// `OS/ARCHITECTURE`, with a variant if it has one.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", title = "platform")]
pub struct Platform(String);

impl TryFrom<String> for Platform {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match (2..=3).contains(&name.split('/').count()) && name.split('/').all(is_word) {
            true => Ok(Self(name.to_ascii_lowercase())),
            false => {
                Err(format!("`{name}` is no platform such as `linux/amd64` or `linux/arm/v7`"))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Platforms {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let listed = match Value::deserialize(field)? {
            Value::Bool(is_on) => return Ok(Self::Switch(is_on)),
            list @ Value::Array(_) => list,
            single => json!([single]),
        };
        Vec::deserialize(listed).map(Self::Listed).map_err(D::Error::custom)
    }
}

impl Default for Platforms {
    fn default() -> Self {
        Self::Switch(true)
    }
}

impl Platforms {
    pub fn is_off(&self) -> bool {
        *self == Self::Switch(false)
    }

    /// The platforms whose loss holds a tag.
    pub fn needed(&self) -> Vec<&str> {
        match self {
            Self::Switch(false) => Vec::new(),
            Self::Switch(true) => vec!["linux/amd64", "linux/arm64"],
            Self::Listed(names) => names.iter().map(|name| name.0.as_str()).collect(),
        }
    }

    /// The setting that holds whatever either of the two holds.
    pub fn and(&self, other: &Self) -> Self {
        let names = self.needed().into_iter().chain(other.needed());
        match (self, other) {
            _ if self == other || other.is_off() => self.clone(),
            _ if self.is_off() => other.clone(),
            _ => Self::Listed(names.map(|name| Platform(name.to_owned())).collect()),
        }
    }
}
