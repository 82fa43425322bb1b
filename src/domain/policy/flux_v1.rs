//! Flux v1's tag patterns, and the creation times that most of them order by.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::filter::Filter;
use super::{Policy, Rule};
use crate::domain::types::diagnostic::Problem;
use crate::go::regexp::Pattern;
use crate::go::semver::{Dialect, Range};

/// Signatures and referrers, and `latest`.
static EXCLUSIONS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    ["^sha256-", "(?i)^latest$"].iter().flat_map(|text| Pattern::new(text)).collect()
});

/// When each tag's image was built, in Unix nanoseconds, or why that is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    all: Arc<BTreeMap<String, Result<i64, Problem>>>,
    /// Of equals the last wins, and not the least.
    pub is_for_argo_cd: bool,
}

impl Times {
    pub fn for_argo_cd() -> Self {
        Self { is_for_argo_cd: true, ..Self::default() }
    }

    pub fn fill(&mut self, all: BTreeMap<String, Result<i64, Problem>>) {
        self.all = all.into();
    }

    pub(super) fn of(&self, tag: &str) -> Option<i64> {
        self.all.get(tag)?.as_ref().ok().copied()
    }

    /// The tags whose time is not known.
    pub fn gaps(&self) -> impl Iterator<Item = (&str, &Problem)> {
        self.all.iter().filter_map(|(tag, time)| Some((tag.as_str(), time.as_ref().err()?)))
    }

    /// The newest tag. An unknown time is never taken as old.
    pub(super) fn newest<'a>(&self, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let dated = tags.map(|tag| {
            Some((self.of(tag)?, self.is_for_argo_cd.then_some(tag), std::cmp::Reverse(tag)))
        });
        let (.., newest) = dated.collect::<Option<Vec<_>>>()?.into_iter().max()?;
        self.gaps().next().is_none().then_some(newest.0)
    }
}

impl Policy {
    /// From the value of a filter annotation. Flux v1 let an invalid one match every tag.
    pub fn of_flux_v1(
        pattern: &str,
        compile: impl Fn(&str) -> Result<Pattern, String>,
    ) -> Result<Self, Problem> {
        let invalid = |why: &str| {
            let remedy = "write `glob:main-*`, `semver:~1.2` or `regexp:^v[0-9]+$`";
            Problem::new(format!("the filter `{pattern}` {why}"), remedy)
        };
        let mut exclusions = EXCLUSIONS.clone();
        let source = match pattern.split_once(':').unwrap_or(("glob", pattern)) {
            (_, "") => return Err(invalid("is empty")),
            ("semver", range) => {
                let range = Range::new(range).ok_or_else(|| invalid("has an invalid range"))?;
                let rule = Rule::Semver(range.in_dialect(Dialect::FluxV1));
                return Ok(Self { exclusions, filter: None, rule });
            }
            ("regexp" | "regex", source) => source.to_owned(),
            ("glob", glob) => {
                exclusions.truncate(if glob == "latest" { 1 } else { 2 });
                format!(
                    "^{}$",
                    glob.split('*')
                        .map(regex::escape)
                        .collect::<Vec<_>>()
                        .join(".*")
                        .replace("\\-", "-")
                )
            }
            // As a glob it could match nothing: no tag has a colon.
            _ => return Err(invalid("has an unknown prefix")),
        };
        let pattern = compile(&source).map_err(|why| invalid(&format!("is invalid: {why}")))?;
        let filter = Some(Filter { pattern, extract: String::new() });
        Ok(Self { exclusions, filter, rule: Rule::Newest(Times::default()) })
    }

    pub fn is_flux_v1(&self) -> bool {
        match &self.rule {
            Rule::Semver(range) => range.dialect() == Dialect::FluxV1,
            rule => matches!(rule, Rule::Newest(times) if !times.is_for_argo_cd),
        }
    }

    /// The same policy for a chart, whose tags have `_` for the `+` of a version.
    pub fn for_chart(&self) -> Self {
        let rule = match &self.rule {
            Rule::Semver(range) => Rule::Semver(range.clone().in_dialect(Dialect::Chart)),
            rule => rule.clone(),
        };
        Self { rule, ..self.clone() }
    }
}
