//! What `check` says of an object that is read all the same: what Flux's CRDs would refuse, and
//! the fields that change Flux's result but are ignored here.

use std::sync::LazyLock;

use crate::domain::flux::fields::FieldError;
use crate::domain::flux::kind::{ObjectKind, group_and_version};
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::text::regex;
use crate::domain::yaml::Node;
use regex::Regex;

const MAX_EXCLUSIONS: usize = 25;
const PROVIDERS: [&str; 4] = ["generic", "aws", "azure", "gcp"];
/// A string is wanted there, or in each item or value of what stands there.
const STRINGS: [&str; 8] = [
    "metadata.labels",
    "metadata.annotations",
    "spec.exclusionList",
    "spec.policy.semver.range",
    "spec.filterTags.pattern",
    "spec.filterTags.extract",
    "spec.git.checkout.ref.branch",
    "spec.git.commit.messageTemplateValues",
];
const REFERENCES: [&str; 3] = ["spec.secretRef", "spec.certSecretRef", "spec.proxySecretRef"];
const SWITCHES: [&str; 2] = ["spec.insecure", "spec.suspend"];

const SIGN: &str = "give the bot a signing key of its own, or let the forge sign";
const BASE: &str = "name the base with `branch`; until then the default branch is updated";
/// Each with what happens instead, and the remedy.
const IGNORED: [(&str, &str, &str); 7] = [
    ("spec.git.commit.signingKey", "no key is read from a cluster", SIGN),
    ("spec.commit.signingKey", "no key is read from a cluster", SIGN),
    ("spec.git.push.refspec", "only the pull request's branch is pushed", "remove it"),
    (
        "spec.git.push.options",
        "the bot opens the pull request itself, against the checkout branch",
        "set the base with `git.checkout.ref.branch`, and the rest in the repository's settings",
    ),
    ("spec.git.checkout.ref.tag", "a pull request needs a branch", BASE),
    ("spec.git.checkout.ref.semver", "a pull request needs a branch", BASE),
    ("spec.git.checkout.ref.commit", "a pull request needs a branch", BASE),
];

pub fn ignored_fields(object: &Node) -> Vec<FieldError> {
    let name = "spec.git.checkout.ref.name";
    let is_no_branch =
        object.text_at(name).is_some_and(|reference| !reference.starts_with("refs/heads/"));
    let named = is_no_branch.then_some((name, "a pull request needs a branch", BASE));
    let fault = |(path, why, remedy): (&str, &str, &str)| {
        let problem = Problem::new(format!("`{path}` is ignored: {why}"), remedy);
        let node = object.at(path).filter(|node| {
            node.text().is_some_and(|text| !text.is_empty()) || !node.entries().is_empty()
        })?;
        Some(FieldError { location: node.place(), problem, code: Some(Code::IgnoredField) })
    };
    IGNORED.into_iter().chain(named).filter_map(fault).collect()
}

/// A field that only a cluster needs is asked for only if the object `is_applied` to one.
pub fn refusals(kind: ObjectKind, object: &Node, is_applied: bool) -> Vec<FieldError> {
    static DURATION: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)^(\d+(\.\d+)?(ms|s|m|h))+$"));
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
    });
    let mut faults = Vec::new();
    let mut refuse = |at: Option<&Node>, why: String, remedy: &str| {
        let cause =
            format!("a cluster would refuse it, and with it its whole Kustomization: {why}");
        let (location, problem) = (at.unwrap_or(object).place(), Problem::new(cause, remedy));
        faults.push(FieldError { location, problem, code: Some(Code::RefusedObject) });
    };
    let known = |path: &str| object.text_at(path).filter(|text| !text.contains("${"));
    let (spec, interval) = (object.get("spec"), object.at("spec.interval"));
    let is_always = object.text_at("spec.digestReflectionPolicy") == Some("Always");
    match (kind, interval) {
        (ObjectKind::Policy, None) if is_always => {
            let why = "`digestReflectionPolicy: Always` needs `interval`".to_owned();
            refuse(object.at("spec.digestReflectionPolicy"), why, "add `interval: 10m`");
        }
        (ObjectKind::Policy, Some(_)) if !is_always => {
            let why = "`interval` needs `digestReflectionPolicy: Always`".to_owned();
            refuse(interval, why, "remove `interval`");
        }
        (ObjectKind::Repository | ObjectKind::Automation, None) if is_applied => {
            refuse(spec, "`spec.interval` is missing".to_owned(), "add `interval: 10m`");
        }
        _ => {}
    }
    for path in ["spec.interval", "spec.timeout"] {
        if let Some(text) = known(path).filter(|text| !DURATION.is_match(text)) {
            let remedy = "use the units `ms`, `s`, `m` and `h`, as in `1h30m`";
            refuse(object.at(path), format!("`{path}` is `{text}`"), remedy);
        }
    }
    if let Some(name) =
        known("metadata.name").filter(|name| name.len() > 253 || !NAME.is_match(name))
    {
        let remedy = "use small letters, digits, `-` and `.`";
        refuse(object.at("metadata.name"), format!("`{name}` is no valid name"), remedy);
    }
    if let Some(name) = known("spec.provider").filter(|name| !PROVIDERS.contains(name)) {
        let remedy = "use `generic`, `aws`, `azure` or `gcp`";
        refuse(object.at("spec.provider"), format!("`spec.provider` is `{name}`"), remedy);
    }
    if let Some(excess) = object.items_at("spec.exclusionList").nth(MAX_EXCLUSIONS) {
        let why = format!("`spec.exclusionList` has over {MAX_EXCLUSIONS} entries");
        refuse(Some(excess), why, "join some with `|`");
    }
    let present = |path| Some((path, object.at(path)?));
    for (path, node) in STRINGS.into_iter().filter_map(present) {
        let values = node.entries().into_iter().map(|(_, value)| value);
        let mut all = values.chain(node.items().into_iter().flatten()).chain([node]);
        if let Some(wrong) =
            all.find(|node| node.text().is_some() && !node.is_string() && !node.is_null())
        {
            refuse(Some(wrong), format!("a value in `{path}` is not a string"), "put it in quotes");
        }
    }
    for (path, node) in REFERENCES.into_iter().filter_map(present) {
        if node.text_at("name").is_none() {
            refuse(Some(node), format!("`{path}` has no `name`"), "write it as `{name: NAME}`");
        }
    }
    for (path, node) in SWITCHES.into_iter().filter_map(present) {
        if node.boolean().is_none() && known(path).is_some() {
            refuse(
                Some(node),
                format!("`{path}` is no boolean"),
                "write `true` or `false`, unquoted",
            );
        }
    }
    let has_git = group_and_version(object).1 != "v1alpha1" && object.at("spec.git").is_some();
    if is_applied && has_git && object.text_at("spec.git.commit.author.email").is_none() {
        refuse(
            object.at("spec.git"),
            "`spec.git.commit.author.email` is missing".to_owned(),
            "add it",
        );
    }
    faults
}
