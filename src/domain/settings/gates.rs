//! The values of the gates in `.imagebump.yaml`.

use std::borrow::Cow;
use std::fmt;

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::layers::PolicyPattern;
use super::location::SettingLines;
use super::reader::folded;
use super::{AutomationSelector, Options};
use crate::domain::gates::PublicKeys;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::duration;
use crate::domain::types::glob::Glob;
use crate::domain::types::tree::{Tree, path};
use crate::go::spelling::nearest;

const LONGEST: SignedDuration = SignedDuration::from_hours(100 * 366 * 24);

/// A length of time, such as `72h`, `3d` or `1h30m`.
#[derive(Clone, Debug)]
pub struct HumanDuration {
    pub length: SignedDuration,
    written: String,
}

/// The automation that must have a value first. `false` is none.
#[derive(Clone, Debug)]
pub struct PromoteFrom(pub Option<AutomationSelector>);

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

impl fmt::Display for HumanDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl TryFrom<Value> for HumanDuration {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let is_zero = value == 0 || value == "0" || value == false;
        let written = if is_zero { "0s" } else { value.as_str().unwrap_or("") };
        let length = SignedDuration::try_from(duration::parse(written)?).ok();
        let length =
            length.filter(|it| *it <= LONGEST).ok_or("expected a time of under 100 years")?;
        Ok(Self { length, written: written.split_whitespace().collect::<Vec<_>>().join(" ") })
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
    list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice).iter().map(policy).collect()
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
        let (mut key, mut listed) = (Some(value).filter(|it| it.is_string()), None);
        for (name, field) in value.as_object().into_iter().flatten() {
            let earlier = match &*folded(name) {
                "key" => key.replace(field),
                "policies" => listed.replace(field),
                other => {
                    let meant = nearest(other, ["key", "policies"]);
                    let hint =
                        meant.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default();
                    return Err(format!("`{name}` is neither `key` nor `policies`{hint}"));
                }
            };
            earlier.map_or(Ok(()), |_| Err(format!("`{name}` is given twice")))?;
        }
        let key = key.and_then(Value::as_str).map(str::trim);
        let key = key.filter(|key| !key.is_empty());
        let key = key.ok_or("expected `key`: a public key in PEM, or the path of its file")?;
        let policies = listed.map(policies).transpose()?.unwrap_or_default();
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
    pub(super) fn load(&mut self, tree: &Tree, lines: &SettingLines) -> Result<(), Diagnostic> {
        for Signer { keys, file, .. } in &mut self.0 {
            let Some(file) = file else { continue };
            let text = tree.text(file).ok_or("is no plain text file of this repository");
            *keys = text.and_then(PublicKeys::parse).map_err(|why| {
                let remedy = "commit the `cosign.pub` that `cosign generate-key-pair` writes, \
                              and give its path from the repository's root";
                Problem::new(format!("the key `{file}` of `verify` {why}"), remedy)
                    .at(Code::Settings, &lines.of_value("verify", file))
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
    HumanDuration: json!([{"type": "string", "pattern": "^(0|( *[0-9.]+ *[A-Za-z]+)+)$"}, {"const": 0}]),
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
