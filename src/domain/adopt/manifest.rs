//! The text of Flux's image objects, as current Flux accepts them.

use super::policy_draft::{Ordering, PolicyDraft};
use crate::domain::flux::{DigestMode, Name, OWN_LABEL};
use crate::domain::yaml::newline;

/// What a new file starts with.
pub const HEADER: &str = "# Image policies for imagebump. No cluster needs to apply this file.\n";
const INTERVAL: &str = "10m";

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `name` starts with a letter.
fn object(kind: &str, namespace: &str, name: &str, spec: &str) -> String {
    let (key, value) = OWN_LABEL;
    format!(
        "---\napiVersion: image.toolkit.fluxcd.io/v1\nkind: {kind}\nmetadata:\n  name: {name}\n  \
         namespace: {namespace}\n  labels:\n    {key}: {value}\nspec:\n{spec}"
    )
}

pub fn repository(namespace: &str, name: &str, image: &str) -> String {
    object(
        "ImageRepository",
        namespace,
        name,
        &format!("  image: {}\n  interval: {INTERVAL}\n", quoted(image)),
    )
}

pub fn policy(namespace: &str, name: &str, repository: &str, policy_draft: &PolicyDraft) -> String {
    let spec = format!("  imageRepositoryRef:\n    name: {repository}\n{}", rule(policy_draft));
    object("ImagePolicy", namespace, name, &spec)
}

/// `text` with another rule in the policy that has this line, and all else as it is.
pub fn revised(text: &str, line: usize, policy_draft: &PolicyDraft) -> String {
    const KEYS: [&str; 4] = ["filterTags", "policy", "digestReflectionPolicy", "interval"];
    let (mut new, mut rule) =
        (String::new(), Some(rule(policy_draft).replace('\n', newline(text))));
    let (mut is_past, mut is_dropped) = (false, false);
    for (index, own) in text.split_inclusive('\n').enumerate() {
        is_past |= index >= line && own.starts_with("---");
        let key = own.strip_prefix("  ").and_then(|rest| rest.split_once(':'));
        is_dropped = (index >= line && !is_past)
            && (key.is_some_and(|(key, _)| KEYS.contains(&key))
                || (is_dropped && own.starts_with("   ")));
        new += &if is_dropped { rule.take().unwrap_or_default() } else { own.to_owned() };
    }
    new
}

fn rule(policy_draft: &PolicyDraft) -> String {
    let mut spec = String::new();
    if !policy_draft.pattern.is_empty() {
        spec += &format!("  filterTags:\n    pattern: {}\n", quoted(&policy_draft.pattern));
    }
    if !policy_draft.extract.is_empty() {
        spec += &format!("    extract: {}\n", quoted(&policy_draft.extract));
    }
    spec += &match &policy_draft.ordering {
        Ordering::Semver(range) => {
            format!("  policy:\n    semver:\n      range: {}\n", quoted(range))
        }
        Ordering::Numerical => "  policy:\n    numerical:\n      order: asc\n".to_owned(),
        Ordering::Alphabetical | Ordering::Digest => {
            "  policy:\n    alphabetical:\n      order: asc\n".to_owned()
        }
    };
    spec += &match policy_draft.digest() {
        DigestMode::Always => format!("  digestReflectionPolicy: Always\n  interval: {INTERVAL}\n"),
        DigestMode::IfNotPresent => "  digestReflectionPolicy: IfNotPresent\n".to_owned(),
        DigestMode::Never => String::new(),
    };
    spec
}

/// It takes only the policies written here. Should Flux ever run it, it pushes to a side branch.
pub fn automation(namespace: &str, name: &str, source: &Name) -> String {
    let (key, value) = OWN_LABEL;
    let elsewhere = source.namespace.as_ref().filter(|other| *other != namespace);
    let elsewhere = elsewhere.map(|other| format!("    namespace: {other}\n")).unwrap_or_default();
    let spec = format!(
        "  interval: {INTERVAL}\n  sourceRef:\n    kind: GitRepository\n    name: {}\n{elsewhere}  \
         policySelector:\n    matchLabels:\n      {key}: {value}\n  git:\n    commit:\n      author:\n        \
         name: imagebump\n        email: imagebump@example.com\n    push:\n      branch: flux-image-updates\n  \
         update:\n    path: ./\n    strategy: Setters\n",
        source.name
    );
    object("ImageUpdateAutomation", namespace, name, &spec)
}
