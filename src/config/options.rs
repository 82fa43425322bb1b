//! Names, patterns and `ignore` in the settings, and how an automation's values lie over its
//! repository's.

use std::collections::BTreeSet;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::diagnostic::Problem;
use crate::tree::path;

/// How an automation's value for a key combines with the repository's.
pub trait Layer: Clone {
    fn lay(&mut self, upper: &Self);
}

/// A value that is set replaces the one below it.
impl<T: Clone> Layer for Option<T> {
    fn lay(&mut self, upper: &Self) {
        if upper.is_some() {
            self.clone_from(upper);
        }
    }
}

/// The names of labels or accounts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(with = "Vec<String>", extend("items" = {"type": ["string", "number"]}))]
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
    /// Policies as NAMESPACE/NAME or NAME, where `*` and `?` may stand.
    #[serde(default)]
    pub policies: Vec<PolicyPattern>,
    /// Files, folders or globs, from the repository's root.
    #[serde(default)]
    pub paths: Vec<PathPattern>,
}

/// These add up: an automation's list must not release what the repository's holds.
impl Layer for Ignore {
    fn lay(&mut self, upper: &Self) {
        self.policies.extend_from_slice(&upper.policies);
        self.paths.extend_from_slice(&upper.paths);
    }
}

impl Ignore {
    /// Why a value of this policy in this file stays, if it does.
    pub fn reason(&self, policy: &str, file: &str) -> Option<&'static str> {
        if self.policies.iter().any(|pattern| pattern.0.matches(policy)) {
            Some("`.imagebump.yaml` ignores the policy")
        } else {
            self.has_file(file).then_some("`.imagebump.yaml` ignores the path")
        }
    }

    pub fn has_file(&self, file: &str) -> bool {
        self.paths.iter().any(|pattern| pattern.0.matches(file))
    }
}

/// `NS/NAME`, `NS:NAME` as in a marker, or a name that only one namespace has.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PolicyPattern(pub Glob);

impl TryFrom<String> for PolicyPattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        match written.split(['/', ':']).collect::<Vec<_>>()[..] {
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
                Glob::new(&format!("{namespace}/{name}"), &written).map(Self)
            }
            [name] if !name.is_empty() => Glob::new(&format!("*/{name}"), &written).map(Self),
            _ => Err(format!("the policy `{written}` is not NAMESPACE/NAME")),
        }
    }
}

/// A file, a folder or a glob, from the repository's root.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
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

/// `*` and `?` stay within one part of a path, and `**` is any number of parts. What lies below a
/// match matches too.
#[derive(Clone, Debug)]
pub struct Glob {
    pub written: String,
    regex: Regex,
}

impl Glob {
    pub(super) fn new(pattern: &str, written: &str) -> Result<Self, String> {
        let part = |part: &str| match part {
            "**" => "(?:[^/]+/)*".to_owned(),
            _ => regex::escape(part).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/",
        };
        let parts: String = pattern.split('/').map(part).collect();
        let regex = Regex::new(&format!("^{parts}"));
        let regex = regex.map_err(|_| "a pattern is too long".to_owned())?;
        Ok(Self { written: written.to_owned(), regex })
    }

    /// What is wrong if it is one policy's name without a namespace, and several have that name.
    pub fn ambiguity<'a>(
        &self,
        key: &str,
        policies: impl Iterator<Item = &'a str>,
    ) -> Option<Problem> {
        let is_bare = !self.written.contains(['/', ':', '*', '?']);
        let fitting: BTreeSet<_> = policies.filter(|name| is_bare && self.matches(name)).collect();
        let (first, last) = fitting.first().zip(fitting.last()).filter(|_| fitting.len() > 1)?;
        Some(Problem::new(
            format!(
                "`{}` in `{key}` is ambiguous, so all that it fits stay: `{first}` and `{last}`",
                self.written
            ),
            format!("add the namespace, or write `*/{}` for all", self.written),
        ))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.regex.is_match(&format!("{path}/"))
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
