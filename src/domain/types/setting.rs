//! What settings of several kinds share: the names of policies and automations, and their forms.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::glob::Glob;
use super::tree::path;

/// A key or a fixed value, without the letter case and the separators that make no difference.
pub fn folded(word: &str) -> String {
    word.trim().replace(['-', '_'], "").to_lowercase()
}

/// `NS/NAME`, or `NS/NAME@UPDATE-PATH`. A colon may stand for the first slash, as in a marker.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", title = "automation name")]
pub struct AutomationSelector {
    pub written: String,
    pub name: String,
    pub path: Option<String>,
}

impl TryFrom<String> for AutomationSelector {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let (name, path) = written.split_once('@').map_or((&*written, None), |(a, b)| (a, Some(b)));
        let leaves = || format!("the path in `{written}` leaves the repository");
        let path = path.map(|path| path::clean(path).ok_or_else(leaves)).transpose()?;
        Ok(Self { name: name.replacen(':', "/", 1), path, written })
    }
}

impl AutomationSelector {
    pub fn matches(&self, name: &str, path: &str) -> bool {
        self.name == name && self.path.as_deref().is_none_or(|selected| selected == path)
    }
}

/// `NS/NAME`, `NS:NAME` as in a marker, or a name that only one namespace has.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", title = "policy name")]
pub struct PolicyPattern(pub Glob);

impl TryFrom<String> for PolicyPattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        match written.split(['/', ':']).collect::<Vec<_>>()[..] {
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
                Glob::new(&format!("{namespace}/{name}"), &written).map(Self)
            }
            // A followed image, as in `follow/ghcr.io/acme/web`.
            ["follow", _, _, ..] => Glob::new(&written, &written).map(Self),
            [name] if !name.is_empty() => Glob::new(&format!("*/{name}"), &written).map(Self),
            _ => Err(format!("the policy `{written}` is not NAMESPACE/NAME")),
        }
    }
}

/// Reads one policy, or a list of them.
pub fn policy_list(list: &Value) -> Result<Vec<Glob>, String> {
    let expected = || "expected a list of policies, each as NAMESPACE/NAME".to_owned();
    let policy = |name: &Value| {
        PolicyPattern::try_from(name.as_str().ok_or_else(expected)?.to_owned())
            .map(|pattern| pattern.0)
    };
    list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice).iter().map(policy).collect()
}

pub fn policy_list_schema() -> Value {
    json!({"type": "array", "items": {"type": "string", "title": "policy name"}})
}

/// Lets a setting that has several forms be read as any value, and then converted by its
/// `TryFrom<Value>`. The forms are JSON schemas.
macro_rules! setting_forms {
    ($type:ident: $($form:tt)*) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
                let value = serde_json::Value::deserialize(field)?;
                value.try_into().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "anyOf": [$($form)*] })
            }
        }
    };
}
pub(crate) use setting_forms;
