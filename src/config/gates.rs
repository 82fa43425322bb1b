//! The values of the gates in `.imagebump.yaml`.

use std::borrow::Cow;
use std::fmt;

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::options::{Glob, PolicyPattern};
use super::repository::{Choice, Options};
use crate::diagnostic::{Code, Diagnostic, Problem};
use crate::gate::PublicKeys;
use crate::tree::{Tree, path};

const UNITS: [(char, i64); 5] = [('w', 604_800), ('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
const LONGEST: i64 = 100 * 366 * 86_400;

/// A length of time, such as `72h`, `3d` or `1h30m`.
#[derive(Clone, Debug)]
pub struct Span {
    pub length: SignedDuration,
    written: String,
}

/// The automation that must have a value first. `false` is none.
#[derive(Clone, Debug)]
pub struct PromoteFrom(pub Option<Choice>);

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
#[schemars(with = "String")]
pub struct Platform(String);

impl TryFrom<String> for Platform {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match (2..=3).contains(&name.split('/').count()) && name.split('/').all(is_word) {
            true => Ok(Self(name)),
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
            one => json!([one]),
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

/// Groups of policies.
#[derive(Clone, Debug)]
pub struct Together(pub Vec<Vec<Glob>>);

#[derive(Clone, Debug)]
pub struct Verify(pub Vec<Signer>);

#[derive(Clone, Debug)]
pub struct Signer {
    /// Those of a file are none until [`Verify::load`].
    pub keys: PublicKeys,
    pub(super) file: Option<String>,
    /// Which settings file it is from. A key of each must have signed.
    pub level: usize,
    /// Empty for all.
    pub policies: Vec<Glob>,
}

impl Options {
    pub fn is_promoted(&self) -> bool {
        self.promote_from.as_ref().is_some_and(|one| one.0.is_some())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl TryFrom<Value> for Span {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let written = if value == 0 || value == "0" { "0s" } else { value.as_str().unwrap_or("") };
        let part = |part: &str| {
            let (unit, seconds) = UNITS.iter().find(|(unit, _)| part.ends_with(*unit))?;
            let number = part.strip_suffix(*unit)?.trim_start();
            let is_plain = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
            Some(number.parse::<f64>().ok().filter(|_| is_plain)? * *seconds as f64)
        };
        let seconds: Option<f64> = written.split_inclusive(char::is_alphabetic).map(part).sum();
        let seconds = seconds.filter(|all| !written.is_empty() && *all <= LONGEST as f64);
        let seconds = seconds.ok_or("expected a time such as `30m`, `72h`, `3d` or `2w`")?;
        Ok(Self { length: SignedDuration::from_secs(seconds as i64), written: written.to_owned() })
    }
}

impl TryFrom<Value> for PromoteFrom {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(false) => Ok(Self(None)),
            Value::String(name) => name.try_into().map(Some).map(Self),
            _ => Err("expected an automation as NAMESPACE/NAME, or `false`".to_owned()),
        }
    }
}

impl TryFrom<Value> for Together {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let groups = match value.as_array() {
            Some(lists) if lists.iter().all(Value::is_array) => lists.iter().collect(),
            _ => vec![&value],
        };
        let groups: Vec<_> = groups.into_iter().map(policies).collect::<Result<_, _>>()?;
        let is_alone = |group: &Vec<Glob>| {
            group.len() < 2 && !group.iter().any(|one| one.written.contains(['*', '?']))
        };
        match groups.iter().any(is_alone) {
            true => Err("a group needs at least two policies".to_owned()),
            false => Ok(Self(groups)),
        }
    }
}

fn policies(list: &Value) -> Result<Vec<Glob>, String> {
    let expected = || "expected a list of policies, each as NAMESPACE/NAME".to_owned();
    let policy = |name: &Value| {
        PolicyPattern::try_from(name.as_str().ok_or_else(expected)?.to_owned()).map(|one| one.0)
    };
    list.as_array().ok_or_else(expected)?.iter().map(policy).collect()
}

impl TryFrom<Value> for Verify {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(false) => Ok(Self(Vec::new())),
            Value::Array(all) => {
                let signer = |(one, number): (_, usize)| {
                    Signer::new(one).map_err(|why| format!("in entry {number}, {why}"))
                };
                all.iter().zip(1..).map(signer).collect::<Result<_, _>>().map(Self)
            }
            one => Ok(Self(vec![Signer::new(&one)?])),
        }
    }
}

impl Signer {
    /// No error repeats the key, which might be a private one.
    fn new(value: &Value) -> Result<Self, String> {
        let mut fields = value.as_object().into_iter().flat_map(|map| map.keys());
        if let Some(other) = fields.find(|name| !["key", "policies"].contains(&name.as_str())) {
            return Err(format!("`{other}` is neither `key` nor `policies`"));
        }
        let key = value.as_str().or(value["key"].as_str()).map(str::trim);
        let key = key.filter(|key| !key.is_empty());
        let key = key.ok_or("expected `key`: a public key in PEM, or the path of its file")?;
        let policies = value.get("policies").map(policies).transpose()?.unwrap_or_default();
        if key.contains("-----") || key.contains('\n') || key.len() > 255 {
            let keys = PublicKeys::parse(key).map_err(|why| format!("the key {why}"))?;
            return Ok(Self { keys, file: None, level: 0, policies });
        }
        let file = path::clean(key).filter(|_| !key.contains("://"));
        let file = file.ok_or("the key must be given as text, or as a file of this repository")?;
        Ok(Self { keys: PublicKeys::default(), file: Some(file), level: 0, policies })
    }

    pub fn covers(&self, policy: &str) -> bool {
        self.policies.is_empty() || self.policies.iter().any(|one| one.matches(policy))
    }
}

impl Verify {
    pub(super) fn files(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|signer| signer.file.as_ref())
    }

    /// `tree` holds [`Self::files`], as far as they exist.
    pub(super) fn load(&mut self, tree: &Tree) -> Result<(), Diagnostic> {
        for Signer { keys, file, .. } in &mut self.0 {
            let Some(file) = file else { continue };
            let text = tree.text(file).ok_or("is no plain text file of this repository");
            *keys = text.and_then(PublicKeys::parse).map_err(|why| {
                let remedy = "commit the `cosign.pub` that `cosign generate-key-pair` writes, \
                              and give its path from the repository's root";
                Problem::new(format!("the key `{file}` of `verify` {why}"), remedy)
                    .at(Code::Settings, &super::repository::place_of(tree, "", path::name(file)))
            })?;
        }
        Ok(())
    }
}

/// Each setting has several forms, so it is read as any value and then converted.
macro_rules! settings {
    ($($type:ident: $forms:expr,)*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
                Value::deserialize(field)?.try_into().map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "anyOf": $forms })
            }
        }
    )*};
}

settings! {
    Span: json!([{"type": "string", "pattern": "^(0|( *[0-9.]+[wdhms])+)$"}, {"const": 0}]),
    PromoteFrom: json!([{"type": "string"}, {"const": false}]),
    Together: json!([names_schema(), {"type": "array", "items": names_schema()}]),
    Verify: json!([signer_schema(), {"type": "array", "items": signer_schema()}, {"const": false}]),
}

fn names_schema() -> Value {
    json!({"type": "array", "items": {"type": "string"}})
}

fn signer_schema() -> Value {
    let key =
        json!({"type": "string", "description": "A public key in PEM, or the path of its file."});
    let mut policies = names_schema();
    policies["description"] = "The policies whose images this key signs. Default: all.".into();
    json!({"anyOf": [key, {
        "type": "object",
        "properties": {"key": key, "policies": policies},
        "required": ["key"],
        "additionalProperties": false,
    }]})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_numbers_with_units() {
        let seconds = |text: &str| Span::try_from(json!(text)).ok().map(|s| s.length.as_secs());
        for (text, expected) in [("0", 0), ("1h30m", 5400), ("1.5h", 5400), ("1w 1d", 691_200)] {
            assert_eq!(seconds(text), Some(expected), "{text}");
        }
        for text in ["", "3", "h", "-1h", "1y", "3 days", "1ms", "1h5", "99999999999999w", "1é"] {
            assert_eq!(seconds(text), None, "{text}");
        }
    }
}
