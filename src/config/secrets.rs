//! Finds the variable or file that holds a secret.

use std::path::{Path, PathBuf};

use crate::domain::types::diagnostic::Problem;
use crate::sys::secret::Secret;

pub struct SecretSources<'a> {
    /// Where the relative paths of the settings start.
    pub folder: &'a Path,
    /// Reads the environment.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

impl SecretSources<'_> {
    /// An empty variable is an unset one, because that is what CI systems make of a missing secret.
    pub fn value(&self, name: &str) -> Option<String> {
        (self.variable)(name).filter(|value| !value.trim().is_empty())
    }

    pub fn variable(&self, name: &str) -> Option<Secret> {
        self.value(name).map(|value| Secret::of_variable(name, value))
    }

    /// The variable `NAME`, or the file that `NAME_FILE` names.
    pub fn usual(&self, name: &str) -> Result<Option<Secret>, Problem> {
        let of_file = format!("{name}_FILE");
        match (self.variable(name), self.value(&of_file)) {
            (Some(_), Some(_)) => {
                Err(Problem::new(format!("both {name} and {of_file} are set"), "unset one"))
            }
            (value, path) => Ok(value.or(path.map(|path| Secret::of_file(&of_file, path.into())))),
        }
    }

    /// What the settings `KEYEnv` and `KEYFile` name.
    pub fn named(
        &self,
        key: &str,
        variable: &Option<String>,
        file: &Option<PathBuf>,
    ) -> Result<Option<Secret>, Problem> {
        match (variable, file) {
            (Some(_), Some(_)) => {
                Err(Problem::new(format!("both `{key}Env` and `{key}File` are given"), "keep one"))
            }
            (Some(name), None) => {
                let shown = shown(name, key);
                let unset = Problem::new(format!("there is no {key}"), format!("set {shown}"));
                Ok(Some(Secret::of_variable(&shown, self.value(name).ok_or(unset)?)))
            }
            (None, file) => Ok(file
                .as_ref()
                .map(|file| Secret::of_file(&format!("`{key}File`"), self.folder.join(file)))),
        }
    }
}

/// People paste the secret itself in place of a name, so only a conventional name is repeated.
fn shown(name: &str, key: &str) -> String {
    if name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
        name.to_owned()
    } else {
        format!("the variable that `{key}Env` names")
    }
}
