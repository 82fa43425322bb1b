//! `trustBuildTime`: the images whose publisher is believed about their age.

use std::fmt;

use serde_json::Value;

use crate::domain::gates::{GateSetting, GateSettings};
use crate::domain::types::glob::Glob;
use crate::domain::types::image::{Image, is_host};
use crate::domain::types::setting::setting_forms;

/// An image is trusted if each list has a pattern for it. There is a list for each party whose
/// `minimumAge` counts.
#[derive(Clone, Debug)]
pub struct TrustBuildTime(Vec<Vec<ImagePattern>>);

#[derive(Clone, Debug)]
enum ImagePattern {
    /// This image alone, so that `postgres` is not also the account `postgres/`.
    Exact(Image),
    Wildcard(Glob),
}

impl ImagePattern {
    fn new(written: &str) -> Result<Self, String> {
        let text = written.trim();
        let name = text.replace(['*', '?'], "x");
        if let Err(fault) = Image::parse(&name) {
            return Err(format!("`{written}` {fault}"));
        }
        match Image::parse(text) {
            Ok(_) if text.contains('.') && is_host(text) => {
                Err(format!("`{written}` is a host; for all its images write `{text}/*`"))
            }
            Ok(image) => Ok(Self::Exact(image)),
            Err(_) => Glob::new(text, written).map(Self::Wildcard),
        }
    }
}

impl TryFrom<Value> for TrustBuildTime {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let expected = || "expected a list of images, such as [\"ghcr.io/acme/*\"]".to_owned();
        let pattern = |name: &Value| ImagePattern::new(name.as_str().ok_or_else(expected)?);
        let patterns = match &value {
            Value::Bool(true) => return Ok(Self(Vec::new())),
            Value::Bool(false) => return Ok(Self::nothing()),
            Value::Array(names) => names.as_slice(),
            name => std::slice::from_ref(name),
        };
        Ok(Self(vec![patterns.iter().map(pattern).collect::<Result<_, _>>()?]))
    }
}

setting_forms! {
    TrustBuildTime: {"type": "array", "items": {"type": "string"}}, {"type": "boolean"}
}

impl GateSetting for TrustBuildTime {
    fn description() -> &'static str {
        "The images whose build time counts for `minimumAge` where the registry has no push time, \
         such as `[\"ghcr.io/acme/*\"]`, or `true` for all. The publisher sets that time and can \
         backdate it, so list only your own images. Default: `false`."
    }

    fn can_hold(&self) -> bool {
        self.0.iter().any(Vec::is_empty)
    }

    fn tighten(self, enforced: Self) -> Self {
        Self([self.0, enforced.0].concat())
    }
}

impl fmt::Display for TrustBuildTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |pattern: &ImagePattern| match pattern {
            ImagePattern::Exact(image) => image.to_string(),
            ImagePattern::Wildcard(glob) => glob.written.clone(),
        };
        let lists = self.0.iter().map(|patterns| Vec::from_iter(patterns.iter().map(name)));
        f.debug_list().entries(lists).finish()
    }
}

impl TrustBuildTime {
    fn nothing() -> Self {
        Self(vec![Vec::new()])
    }

    pub(super) fn covers(&self, image: &Image, as_written: &str) -> bool {
        let fits = |pattern: &ImagePattern| match pattern {
            ImagePattern::Exact(named) => named == image,
            ImagePattern::Wildcard(glob) => {
                glob.matches(as_written) || glob.matches(&image.to_string())
            }
        };
        self.0.iter().all(|patterns| patterns.iter().any(fits))
    }

    /// Prepares `served` to be tightened by `enforced`, so that the build time counts only if all
    /// who demand an age trust it.
    pub fn weigh(served: &mut GateSettings, enforced: &GateSettings) {
        let has_age = |gates: &GateSettings| gates.minimum_age.iter().any(GateSetting::can_hold);
        let distrusts = |gates: &GateSettings| has_age(gates) && gates.trust_build_time.is_none();
        if distrusts(served) || distrusts(enforced) {
            served.trust_build_time = Some(Self::nothing());
        } else if has_age(enforced) && !has_age(served) {
            served.trust_build_time = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_fits_the_name_as_written_or_in_full() {
        for (setting, trusted, others) in [
            (
                json!(["ghcr.io/acme/*"]),
                "ghcr.io/acme/a GHCR.io/acme/a/b",
                "ghcr.io/acme-x/a acme/a",
            ),
            (json!("postgres"), "postgres docker.io/library/postgres", "postgres/x a.io/postgres"),
            (json!(["acme/*", "r.test:5000/*"]), "acme/a r.test:5000/a/b", "a.io/acme/a r.test/a"),
            (json!(["docker.io/acme/*"]), "acme/a index.docker.io/acme/a", "acme"),
            (json!(["*"]), "a a.io/b/c", ""),
            (json!(true), "a", ""),
            (json!(false), "", "a"),
            (json!([]), "", "a"),
        ] {
            let trust = TrustBuildTime::try_from(setting.clone()).unwrap();
            let covers = |name| trust.covers(&Image::parse(name).unwrap(), name);
            assert!(trusted.split_whitespace().all(covers), "{setting}");
            assert!(!others.split_whitespace().any(covers), "{setting}");
        }
    }
}
