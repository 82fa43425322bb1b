//! The fields that the image objects have, in any API version.

use crate::domain::flux::fields::{FieldError, dotted};
use crate::domain::flux::kind::{ObjectKind, group_and_version};
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::yaml::Node;
use crate::go::spelling::nearest;

/// The path of each map that is checked, and its keys. A list has the path of its items.
type Schema = &'static [(&'static str, &'static str)];

const COMMON: Schema = &[
    ("", "apiVersion kind metadata spec status"),
    (
        "metadata",
        "name namespace labels annotations finalizers ownerReferences managedFields generateName \
         generation uid resourceVersion selfLink creationTimestamp deletionTimestamp \
         deletionGracePeriodSeconds",
    ),
];

const REPOSITORY: Schema = &[
    (
        "spec",
        "image interval timeout exclusionList accessFrom secretRef certSecretRef proxySecretRef \
         serviceAccountName provider insecure suspend",
    ),
    ("spec.accessFrom", "namespaceSelectors"),
    ("spec.accessFrom.namespaceSelectors", "matchLabels"),
    ("spec.secretRef", "name"),
    ("spec.certSecretRef", "name"),
    ("spec.proxySecretRef", "name"),
];

const POLICY: Schema = &[
    ("spec", "imageRepositoryRef policy filterTags digestReflectionPolicy interval suspend"),
    ("spec.imageRepositoryRef", "name namespace"),
    ("spec.policy", "semver alphabetical numerical"),
    ("spec.policy.semver", "range"),
    ("spec.policy.alphabetical", "order"),
    ("spec.policy.numerical", "order"),
    ("spec.filterTags", "pattern extract"),
];

const AUTOMATION: Schema = &[
    ("spec", "sourceRef interval suspend policySelector update git"),
    ("spec.sourceRef", "apiVersion kind name namespace"),
    ("spec.policySelector", "matchLabels matchExpressions"),
    ("spec.policySelector.matchExpressions", "key operator values"),
    ("spec.update", "strategy path"),
    ("spec.git", "checkout commit push"),
    ("spec.git.checkout", "ref"),
    ("spec.git.checkout.ref", "branch tag semver name commit"),
    ("spec.git.commit", "author signingKey messageTemplate messageTemplateValues"),
    ("spec.git.commit.author", "name email"),
    ("spec.git.commit.signingKey", "secretRef type"),
    ("spec.git.push", "branch refspec options"),
];

const FLAT_AUTOMATION: Schema = &[
    ("spec", "checkout commit push interval suspend update"),
    ("spec.update", "strategy path setters"),
    ("spec.checkout", "gitRepositoryRef branch"),
    ("spec.commit", "authorName authorEmail messageTemplate signingKey"),
    ("spec.push", "branch"),
];

pub fn unknown_fields(kind: ObjectKind, object: &Node) -> Vec<FieldError> {
    let schema = match kind {
        ObjectKind::Repository => REPOSITORY,
        ObjectKind::Policy => POLICY,
        ObjectKind::Automation
            if group_and_version(object).1 == "v1alpha1"
                && object.at("spec.sourceRef").is_none() =>
        {
            FLAT_AUTOMATION
        }
        ObjectKind::Automation => AUTOMATION,
        _ => return Vec::new(),
    };
    let mut faults = Vec::new();
    walk(schema, &object.place().file, "", object, &mut faults);
    faults
}

/// `origin` is the file that defines the object.
fn walk(schema: Schema, origin: &str, path: &str, node: &Node, faults: &mut Vec<FieldError>) {
    let Some((_, known)) = COMMON.iter().chain(schema).find(|(at, _)| *at == path) else { return };
    let maps = node.items().map_or_else(|| vec![node], Iterator::collect);
    for (key, value) in maps.into_iter().flat_map(Node::entries) {
        let name = key.text().unwrap_or_default();
        if known.split_ascii_whitespace().any(|known| known == name) {
            if value.text().is_none() {
                walk(schema, origin, &dotted(path, name), value, faults);
            }
            continue;
        }
        let remedy = match nearest(name, known.split(' ')) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if key.place().file != origin => {
                format!(
                    "this patch adds it to the object of {origin}: remove it, or narrow the patch's `target`"
                )
            }
            None => "remove it, or correct its indentation".to_owned(),
        };
        let cause = format!("`{}` is not in the schema, and is ignored", dotted(path, name));
        let problem = Problem::new(cause, remedy);
        faults.push(FieldError { location: key.place(), problem, code: Some(Code::UnknownField) });
    }
}
