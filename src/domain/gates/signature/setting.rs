//! The value of `verify`.

use serde_json::{Value, json};

use super::keys::PublicKeys;
use crate::domain::types::glob::Glob;
use crate::domain::types::setting::{folded, policy_list, policy_list_schema, setting_forms};
use crate::domain::types::tree::path;
use crate::go::spelling::nearest;

#[derive(Clone, Debug)]
pub struct Verify(pub Vec<Signer>);

#[derive(Clone, Debug)]
pub struct Signer {
    /// The keys of a file are none until it is loaded.
    pub keys: PublicKeys,
    pub(super) file: Option<String>,
    /// Which settings file it is from. A key of each must have signed.
    pub layer: usize,
    /// Empty for all.
    pub policies: Vec<Glob>,
}

impl TryFrom<Value> for Verify {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(false) => Ok(Self(Vec::new())),
            Value::Array(all) => {
                let signer = |(entry, number): (_, usize)| {
                    Signer::new(entry).map_err(|why| format!("in entry {number}, {why}"))
                };
                all.iter().zip(1..).map(signer).collect::<Result<_, _>>().map(Self)
            }
            entry => Ok(Self(vec![Signer::new(&entry)?])),
        }
    }
}

impl Signer {
    /// No error repeats the key, which might be a private one.
    fn new(value: &Value) -> Result<Self, String> {
        let (mut key, mut listed) = (Some(value).filter(|value| value.is_string()), None);
        for (name, field) in value.as_object().into_iter().flatten() {
            let earlier = match &*folded(name) {
                "key" => key.replace(field),
                "policies" => listed.replace(field),
                other => {
                    let meant = nearest(other, ["key", "policies"]);
                    let hint =
                        meant.map(|key| format!("; did you mean `{key}`?")).unwrap_or_default();
                    return Err(format!("`{name}` is neither `key` nor `policies`{hint}"));
                }
            };
            earlier.map_or(Ok(()), |_| Err(format!("`{name}` is given twice")))?;
        }
        let key = key.and_then(Value::as_str).map(str::trim);
        let key = key.filter(|key| !key.is_empty());
        let key = key.ok_or("expected `key`: a public key in PEM, or the path of its file")?;
        let policies = listed.map(policy_list).transpose()?.unwrap_or_default();
        if key.contains("-----") || key.contains('\n') || key.len() > 255 {
            let keys = PublicKeys::parse(key).map_err(|why| format!("the key {why}"))?;
            return Ok(Self { keys, file: None, layer: 0, policies });
        }
        let file = path::clean(key).filter(|_| !key.contains("://"));
        let file = file.ok_or("the key must be given as text, or as a file of this repository")?;
        Ok(Self { keys: PublicKeys::default(), file: Some(file), layer: 0, policies })
    }

    pub fn covers(&self, policy: &str) -> bool {
        self.policies.is_empty() || self.policies.iter().any(|glob| glob.matches(policy))
    }
}

setting_forms! {
    Verify: signer_schema(), {"type": "array", "items": signer_schema()}, {"const": false}
}

fn signer_schema() -> Value {
    let key =
        json!({"type": "string", "description": "A public key in PEM, or the path of its file."});
    let mut policies = policy_list_schema();
    policies["description"] = "The policies whose images this key signs. Default: all.".into();
    json!({"anyOf": [key, {
        "type": "object",
        "properties": {"key": key, "policies": policies},
        "required": ["key"],
        "additionalProperties": false,
    }]})
}
