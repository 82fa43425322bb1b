//! Names, patterns and `ignore` in the settings, and how an automation's values lie over its
//! repository's.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::types::glob::Glob;
use crate::domain::types::reason::HoldReason;
use crate::domain::types::setting::PolicyPattern;
use crate::domain::types::tree::path;

/// How an automation's value for a key combines with the repository's.
pub trait Layer: Clone {
    fn override_with(&mut self, upper: &Self);
}

/// A value that is set replaces the one below it.
impl<T: Clone> Layer for Option<T> {
    fn override_with(&mut self, upper: &Self) {
        if upper.is_some() {
            self.clone_from(upper);
        }
    }
}

/// Whether a file gives a key a value.
pub trait Settable {
    fn is_set(&self) -> bool;
}

impl<T> Settable for Option<T> {
    fn is_set(&self) -> bool {
        self.is_some()
    }
}

impl Settable for Ignore {
    fn is_set(&self) -> bool {
        !(self.policies.is_empty() && self.paths.is_empty())
    }
}

/// Keeps the enforced value, the repository's, or what `both` makes of the two.
pub fn join<T: Clone>(served: &mut Option<T>, enforced: &Option<T>, both: impl FnOnce(T, T) -> T) {
    *served = match (served.take(), enforced.clone()) {
        (Some(served), Some(enforced)) => Some(both(served, enforced)),
        (served, enforced) => enforced.or(served),
    };
}

/// The names of labels or accounts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(with = "Vec<String>", extend("items" = {"type": ["string", "number"], "title": "name"}))]
pub struct Names(pub BTreeSet<String>);

impl TryFrom<Vec<String>> for Names {
    type Error = &'static str;

    fn try_from(names: Vec<String>) -> Result<Self, Self::Error> {
        if names.iter().any(|name| name.trim().is_empty() || name.contains(char::is_control)) {
            return Err("a name is blank or has a control character");
        }
        Ok(Self(names.iter().map(|name| name.trim().to_owned()).collect()))
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map of `policies` and `paths`")]
pub struct Ignore {
    /// Leaves the values of these policies alone.
    #[serde(default)]
    pub policies: Vec<PolicyPattern>,
    /// Leaves the values in these files alone. Paths start at the repository's root.
    #[serde(default)]
    pub paths: Vec<PathPattern>,
}

/// These add up: an automation's list must not release what the repository's holds.
impl Layer for Ignore {
    fn override_with(&mut self, upper: &Self) {
        self.policies.extend_from_slice(&upper.policies);
        self.paths.extend_from_slice(&upper.paths);
    }
}

impl Ignore {
    /// Why a value of this policy in this file stays, if it does.
    pub fn reason(&self, policy: &str, file: &str) -> Option<HoldReason> {
        if self.policies.iter().any(|pattern| pattern.0.matches(policy)) {
            Some(HoldReason::IgnoredPolicy)
        } else {
            self.has_file(file).then_some(HoldReason::IgnoredPath)
        }
    }

    pub fn has_file(&self, file: &str) -> bool {
        self.paths.iter().any(|pattern| pattern.0.matches(file))
    }
}

/// A file, a folder or a glob, from the repository's root.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", title = "path pattern")]
pub struct PathPattern(pub Glob);

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        match path::clean(&written).as_deref() {
            _ if written.trim().is_empty() => Err("a path is blank".to_owned()),
            None => Err(format!("the path `{written}` leaves the repository")),
            Some(path::ROOT) => Glob::new("**", &written).map(Self),
            Some(cleaned) => Glob::new(cleaned, &written).map(Self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_a_file_a_folder_or_a_glob() {
        for (pattern, matches) in [
            ("apps/old/web.yaml", true),
            ("./apps/old/", true),
            ("/apps", true),
            (".", true),
            ("apps/*/w?b.yaml", true),
            ("**/web.yaml", true),
            ("apps/old/**/*.yaml", true),
            ("apps/**", true),
            ("apps/ol", false),
            ("old", false),
            ("*.yaml", false),
            ("apps/*.yaml", false),
            ("apps/old/web.y.ml", false),
            (r"apps\*", false),
        ] {
            let PathPattern(glob) = pattern.to_owned().try_into().unwrap();
            assert_eq!(glob.matches("apps/old/web.yaml"), matches, "{pattern}");
        }
    }
}
