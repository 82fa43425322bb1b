//! The value of `verify`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::identity::KeylessIdentity;
use super::keys::PublicKeys;
use crate::domain::types::glob::Glob;
use crate::domain::types::setting::{folded, policy_list, policy_list_schema, setting_forms};
use crate::domain::types::text::or_list;
use crate::domain::types::tree::path;
use crate::go::spelling::nearest;

const FIELDS: [&str; 5] = ["key", "issuer", "subject", "repository", "policies"];

#[derive(Clone, Debug)]
pub struct Verify(pub Vec<Signer>);

#[derive(Clone, Debug)]
pub struct Signer {
    pub kind: SignerKind,
    /// Which settings file it is from. A signer of each must have signed.
    pub layer: usize,
    /// Empty for all.
    pub policies: Vec<Glob>,
}

#[derive(Clone, Debug)]
pub enum SignerKind {
    /// The keys of a file are none until it is loaded.
    Keys {
        keys: PublicKeys,
        file: Option<String>,
    },
    Identity(KeylessIdentity),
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

impl SignerKind {
    /// No error repeats the key, which might be a private one.
    fn of_key(key: &str) -> Result<Self, String> {
        if key.contains("-----") || key.contains('\n') || key.len() > 255 {
            let keys = PublicKeys::parse(key).map_err(|why| format!("the key {why}"))?;
            return Ok(Self::Keys { keys, file: None });
        }
        let file = path::clean(key).filter(|_| !key.contains("://"));
        let file = file.ok_or("the key must be given as text, or as a file of this repository")?;
        Ok(Self::Keys { keys: PublicKeys::default(), file: Some(file) })
    }
}

impl Signer {
    fn new(value: &Value) -> Result<Self, String> {
        let mut fields = BTreeMap::from_iter(value.is_string().then_some(("key", value)));
        for (name, field) in value.as_object().into_iter().flatten() {
            let written = folded(name);
            let Some(known) = FIELDS.into_iter().find(|known| *known == written) else {
                let hint = nearest(&written, FIELDS).map(|key| format!("; did you mean `{key}`?"));
                let known = or_list(FIELDS.map(|key| format!("`{key}`")));
                return Err(format!("`{name}` is none of {known}{}", hint.unwrap_or_default()));
            };
            if fields.insert(known, field).is_some() {
                return Err(format!("`{name}` is given twice"));
            }
        }
        let text = |name: &str| {
            let Some(field) = fields.get(name) else { return Ok(None) };
            let text = field.as_str().map(str::trim).filter(|text| !text.is_empty());
            text.map(Some).ok_or_else(|| format!("`{name}` must be a text that is not empty"))
        };
        let kind = match (text("key")?, [text("issuer")?, text("subject")?, text("repository")?]) {
            (Some(key), [None, None, None]) => SignerKind::of_key(key)?,
            (Some(_), _) => {
                return Err("an entry has either a `key` or an identity; make two entries".into());
            }
            (None, [None, None, None]) => {
                return Err(
                    "expected `key`, which is a public key in PEM or the path of its file; \
                            or `issuer` with `subject`; or `repository`"
                        .into(),
                );
            }
            (None, [issuer, subject, repository]) => {
                SignerKind::Identity(KeylessIdentity::new(issuer, subject, repository)?)
            }
        };
        let policies = fields.get("policies").copied().map(policy_list).transpose()?;
        Ok(Self { kind, layer: 0, policies: policies.unwrap_or_default() })
    }

    pub fn covers(&self, policy: &str) -> bool {
        self.policies.is_empty() || self.policies.iter().any(|glob| glob.matches(policy))
    }
}

setting_forms! {
    Verify: signer_schema(), {"type": "array", "items": signer_schema()}, {"const": false}
}

fn signer_schema() -> Value {
    let text = |description| json!({"type": "string", "description": description});
    let key = text("A public key in PEM, or the path of its file.");
    let issuer = text(
        "The URL of the OIDC issuer that vouches for a keyless signer. With a `repository` on \
         github.com, ghe.com or gitlab.com, the default is that of its CI.",
    );
    let subject = text(
        "A regular expression for the signer's whole name: a workflow's URL, or an email address. \
         It must spell out the owner or the domain.",
    );
    let repository =
        text("The repository whose CI must have signed, such as `github.com/acme/web`.");
    let mut policies = policy_list_schema();
    policies["description"] = "The policies whose images this entry is for. Default: all.".into();
    json!({"anyOf": [key, {
        "type": "object",
        "properties": {
            "key": key,
            "issuer": issuer,
            "subject": subject,
            "repository": repository,
            "policies": policies,
        },
        "additionalProperties": false,
    }]})
}
