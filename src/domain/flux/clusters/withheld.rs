//! Objects that are in Git, but that Flux is told not to apply.

use crate::domain::flux::kind::ObjectKind;
use crate::domain::flux::kustomize::Resource;
use crate::domain::flux::objects::OWN_LABEL;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};

/// The labels and annotations that make Flux and its operator pass an object over.
const SWITCHES: [(&str, &str); 3] = [
    ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("fluxcd.controlplane.io/reconcile", "disabled"),
];

/// The note for an object that has a switch. The operator's counts only in what it makes.
pub fn by_switch(resource: &Resource, is_operators: bool) -> Option<Diagnostic> {
    let node = resource.node();
    let mut pairs = node.texts_at("metadata.labels").chain(node.texts_at("metadata.annotations"));
    let (key, value) = pairs.find(|(key, value)| {
        let is_theirs = key.starts_with(ObjectKind::ResourceSet.group()) == is_operators;
        is_theirs
            && SWITCHES.iter().any(|(switch, off)| switch == key && off.eq_ignore_ascii_case(value))
    })?;
    note(resource, &format!("it has `{key}: {value}`"))
}

pub fn by_rule(resource: &Resource, rule: &Location) -> Option<Diagnostic> {
    note(resource, &format!("{rule} leaves its file out"))
}

/// `None` for an object that is meant for imagebump alone.
fn note(resource: &Resource, why: &str) -> Option<Diagnostic> {
    let (key, value) = OWN_LABEL;
    let cause = format!("{} is not used, because {why}", resource.title());
    let remedy = match resource.is_image_object() {
        true => format!("to use it though no cluster gets it, label it `{key}: {value}`"),
        false => "let Flux apply it; until then what depends on it stays".to_owned(),
    };
    let is_own = resource.node().texts_at("metadata.labels").any(|pair| pair == OWN_LABEL);
    (!is_own).then(|| {
        Problem::new(cause, remedy)
            .naming_policies(resource.policy_name())
            .at(Code::NotApplied, &resource.place())
    })
}
