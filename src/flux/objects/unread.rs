//! Guesses which objects a file that does not parse was meant to hold. A guess only ever stops an
//! update, so that a healthy namesake from another cluster does not take the object's place.

use std::sync::LazyLock;

use regex::Regex;

use super::Kind;
use crate::flux::source::narrowed;
use crate::text::regex;

pub struct Sighting {
    pub kind: Kind,
    pub name: Option<String>,
}

pub fn sightings(bytes: &[u8]) -> Vec<Sighting> {
    static OBJECT_START: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m-u)^---|^ *- +apiVersion:"));
    static GROUP: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)(source|image)\.toolkit\.fluxcd\.io/v"));
    static KIND: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?-u)\bkind["':\s]+(\w+)"#));
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?s)metadata.*?[[:space:]{,"']name["']?:["' ]*([a-z0-9.-]+)"#));
    let narrow = narrowed(bytes);
    let text = String::from_utf8_lossy(&narrow);
    let sighting = |object: &str| {
        let group = GROUP.find(object)?.as_str();
        let named = |name: &str| {
            Kind::ALL.into_iter().find(|k| k.name() == name && group.starts_with(k.group()))
        };
        let kind = KIND.captures_iter(object).find_map(|found| named(&found[1]))?;
        Some(Sighting { kind, name: NAME.captures(object).map(|found| found[1].to_owned()) })
    };
    OBJECT_START.split(&text).filter_map(sighting).collect()
}
