//! A login whose secret the operator's settings name.

use std::path::PathBuf;
use std::{env, fs};

use secrecy::SecretString;

use super::credential::RegistryCredential;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::without_bom;

#[derive(Clone, Debug)]
pub enum ExplicitLogin {
    Password { user: String, password: SecretSetting },
    IdentityToken(SecretSetting),
    RegistryToken(SecretSetting),
}

impl ExplicitLogin {
    pub(super) fn read(&self) -> Result<RegistryCredential, Problem> {
        Ok(match self {
            Self::Password { user, password } => {
                RegistryCredential::Password { user: user.clone(), password: password.read()? }
            }
            Self::IdentityToken(token) => RegistryCredential::IdentityToken(token.read()?),
            Self::RegistryToken(token) => RegistryCredential::RegistryToken(token.read()?),
        })
    }
}

/// Where a secret is kept, and the key that says so.
#[derive(Clone, Debug)]
pub enum SecretSetting {
    Variable(String, String),
    File(String, PathBuf),
}

impl SecretSetting {
    /// People paste the secret itself in place of its name or path, so neither is repeated.
    pub(in crate::versions::oci) fn read(&self) -> Result<SecretString, Problem> {
        let (key, text) = match self {
            Self::Variable(key, name) => (key, env::var(name).map_err(|_| "is not set".to_owned())),
            Self::File(key, path) => {
                (key, fs::read_to_string(path).map_err(|error| format!("cannot be read: {error}")))
            }
        };
        let secret =
            text.and_then(|text| match without_bom(&text).trim_end_matches(['\r', '\n']) {
                "" => Err("is empty".to_owned()),
                secret => Ok(secret.into()),
            });
        secret.map_err(|why| {
            Problem::new(format!("what `{key}` names {why}"), "put the secret there, as UTF-8")
        })
    }
}
