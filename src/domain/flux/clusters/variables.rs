//! A Flux Kustomization's `postBuild`: which variables it has, and what they do to an object.

use std::collections::BTreeMap;

use crate::domain::flux::envsubst;
use crate::domain::flux::envsubst::{VariableValue, unknown_variable};
use crate::domain::flux::kind::{Name, ObjectKind};
use crate::domain::flux::kustomize::Resource;
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::variables::Variables;
use crate::domain::yaml;
use crate::domain::yaml::Node;

/// Of one object.
const MAX_GROWTH: usize = 1 << 20;
const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// `None` for a variable that is set to something that Git does not show.
pub type VariableValues = BTreeMap<String, Option<String>>;

pub struct PostBuild<'a> {
    values: VariableValues,
    supplied: &'a Variables,
    /// Whether Git holds every source, so that a variable that none sets is unset.
    is_complete: bool,
    /// Whether Flux substitutes. `None` if what applies the objects is not known.
    is_active: Option<bool>,
    /// Why a variable may be left over.
    reason: String,
}

/// The kind and name of each entry of `substituteFrom`.
pub fn sources(kustomization: &Resource) -> impl Iterator<Item = (ObjectKind, Name)> {
    kustomization.node().items_at("spec.postBuild.substituteFrom").map(|entry| {
        let is_secret = entry.text_at("kind") == Some(ObjectKind::Secret.name());
        let name = entry.text_at("name").unwrap_or_default().to_owned();
        let id = Name { namespace: kustomization.id().namespace.clone(), name };
        (if is_secret { ObjectKind::Secret } else { ObjectKind::ConfigMap }, id)
    })
}

/// What the copies of one ConfigMap or Secret set; `None` if there is none that can be read. A
/// Secret gives only its keys, so that no secret can end up in a report.
pub fn values_of(copies: &[&Resource]) -> Option<VariableValues> {
    let of_one = |source: &Resource| -> VariableValues {
        let texts = source.node().texts_at("data").chain(source.node().texts_at("stringData"));
        texts
            .map(|(key, text)| {
                (key.to_owned(), shown(text).filter(|_| !source.is(ObjectKind::Secret)))
            })
            .collect()
    };
    if copies.iter().any(|source| source.is_guess || !source.faults.is_empty()) {
        return None;
    }
    copies.iter().map(|source| of_one(source)).reduce(|values, other| {
        let agreed = |key: &String| values.get(key).filter(|value| Some(*value) == other.get(key));
        let keys = values.keys().chain(other.keys());
        keys.map(|key| (key.clone(), agreed(key).cloned().flatten())).collect()
    })
}

/// A value, unless it is encrypted or itself waits for a variable.
fn shown(text: &str) -> Option<String> {
    (!text.starts_with("ENC[") && !text.contains("${")).then(|| text.replace('\n', ""))
}

impl<'a> PostBuild<'a> {
    /// `found` has what each of its [`sources`] holds.
    pub fn of(
        kustomization: &Resource,
        found: Vec<Option<VariableValues>>,
        supplied: &'a Variables,
    ) -> Self {
        let (node, mut values, mut absent) =
            (kustomization.node(), VariableValues::new(), Vec::new());
        for ((kind, id), found) in sources(kustomization).zip(found) {
            match found {
                Some(found) => values.extend(found),
                None => {
                    // It may set again whatever the earlier ones have set.
                    values.values_mut().for_each(|value| *value = None);
                    absent.push(format!("{} `{id}`", kind.name()));
                }
            }
        }
        let inline = node.texts_at("spec.postBuild.substitute");
        values.extend(inline.map(|(key, text)| (key.to_owned(), shown(text))));
        let always = node.text_at("spec.postBuild.substituteStrategy") == Some("Always");
        let is_active = always || !values.is_empty() || !absent.is_empty();
        let lack = match (is_active, absent.is_empty()) {
            (false, _) => "has no variables, so Flux expands nothing".to_owned(),
            (true, true) => "gives it no value that can be read in Git".to_owned(),
            (true, false) => {
                format!("may take it from {}, which Git does not hold", absent.join(" or "))
            }
        };
        let reason = format!("{} at {} {lack}", kustomization.title(), kustomization.place());
        let is_complete = is_active && absent.is_empty();
        Self { values, supplied, is_complete, is_active: Some(is_active), reason }
    }

    /// For objects that no Kustomization in Git applies.
    pub fn unknown(supplied: &'a Variables) -> Self {
        let reason = "no Kustomization in this repository applies the file".to_owned();
        Self {
            values: VariableValues::new(),
            supplied,
            is_complete: false,
            is_active: None,
            reason,
        }
    }

    /// For objects that are applied as they are made.
    pub fn none(maker: &Resource, supplied: &'a Variables) -> Self {
        let reason = format!("Git gives it no value in {} at {}", maker.title(), maker.place());
        Self {
            values: VariableValues::new(),
            supplied,
            is_complete: false,
            is_active: Some(false),
            reason,
        }
    }

    fn lookup(&self, name: &str) -> VariableValue<'_> {
        let own = self.values.get(name);
        let is_unset = own.is_none() && self.is_complete;
        match (own.and_then(Option::as_ref), self.supplied.get(name)) {
            (None, Some(value)) if is_unset => VariableValue::Supplied(value),
            (Some(value), _) | (None, Some(value)) => VariableValue::Set(value),
            (None, None) if is_unset => VariableValue::Unset,
            (None, None) => VariableValue::Unknown,
        }
    }

    /// Substitutes in one object. Returns why a variable that is left in it has no value.
    pub fn apply(&self, resource: &mut Resource) -> Option<String> {
        if resource.is(ObjectKind::Secret) || !resource.node().has_text(&|text| text.contains('$'))
        {
            return None;
        }
        let is_off =
            |section| resource.metadata(section).get(SWITCH).is_some_and(|v| v == "disabled");
        if is_off("labels") || is_off("annotations") {
            return Some(format!("`{SWITCH}` is disabled on the object"));
        }
        // Whoever supplies a variable of an object says that something substitutes in it.
        let uses_supplied =
            |text: &str| envsubst::references(text).any(|v| self.supplied.contains_key(v));
        let escapes_group = || escaped_group(resource.node()).is_some();
        let is_active = self.is_active.unwrap_or_else(escapes_group)
            || resource.node().has_text(&uses_supplied);
        self.check_extract(resource, is_active);
        let mut growth = 0;
        let mut substitute = |old: &Node| {
            let new = (growth <= MAX_GROWTH).then(|| self.scalar(old))??;
            growth += new.size().saturating_sub(old.size());
            Some(new)
        };
        match is_active.then(|| resource.node().rewritten(&mut substitute)).flatten() {
            Some(_) if growth > MAX_GROWTH => {
                let cause = format!("its variables add over {} MiB to it", MAX_GROWTH >> 20);
                let problem = Problem::new(cause, "make them shorter")
                    .about(resource.title())
                    .naming_policies(resource.policy_name());
                resource.mark_unknown(&problem.at(Code::BuildLimit, &resource.place()));
            }
            Some(node) => resource.replace(node),
            None => {}
        }
        Some(self.reason.clone())
    }

    /// Flux substitutes in an object's text and parses it again, so a value can bring its own
    /// quotes or brackets, and its type.
    fn scalar(&self, node: &Node) -> Option<Node> {
        let old = node.text().filter(|text| text.contains('$'))?;
        let new = envsubst::expand(old, &|name| self.lookup(name));
        if !(old.starts_with("${") && yaml::stays_plain(old)) {
            return (new != old).then(|| node.string(new));
        }
        let plain = node.unquoted(new.trim());
        let has_syntax = new.starts_with(['"', '\'', '[', '{']);
        match has_syntax.then(|| yaml::parse_inner(&plain).ok()).flatten().as_deref() {
            Some([parsed]) => Some(Node::clone(parsed)),
            _ => Some(plain),
        }
    }

    /// `${name}` in `extract` means a group to the policy and a variable to substitution.
    fn check_extract(&self, resource: &mut Resource, is_active: bool) {
        let node = resource.node();
        let Some(extract) = node.at("spec.filterTags.extract") else { return };
        let names = || envsubst::references(extract.text().unwrap_or_default());
        let is_known = |name: &&str| {
            matches!(self.lookup(name), VariableValue::Set(_) | VariableValue::Supplied(_))
        };
        let (code, problem) = if !is_active {
            let Some(group) = escaped_group(node) else { return };
            let cause =
                format!("`extract` has `$${{{group}}}`, which stays as it is: {}", self.reason);
            (Code::SubstitutedExtract, Problem::new(cause, format!("write `${{{group}}}`")))
        } else if let Some(group) = names().find(|name| is_group(node, name)) {
            let cause = format!(
                "`${{{group}}}` in `extract` means a group of the pattern, but postBuild substitution takes it for a variable"
            );
            let remedy = format!("write `$${{{group}}}` or `${group}`");
            (Code::SubstitutedExtract, Problem::new(cause, remedy))
        } else {
            let masked = extract.text().unwrap_or_default().replace("$$", "");
            let left = envsubst::expand(&masked, &|name| self.lookup(name));
            let Some(name) = envsubst::references(&left).find(|name| !is_known(name)) else {
                return;
            };
            (Code::UnknownVariable, unknown_variable("spec.filterTags.extract", name, &self.reason))
        };
        let fault = problem
            .about(resource.title())
            .naming_policies(resource.policy_name())
            .at(code, &extract.place());
        resource.mark_unknown(&fault);
    }
}

fn is_group(policy: &Node, name: &str) -> bool {
    let pattern = policy.text_at("spec.filterTags.pattern").unwrap_or_default();
    name.parse::<u32>().is_ok() || pattern.contains(&format!("<{name}>"))
}

/// The group in an `extract` such as `$${ts}`, which makes sense only under substitution.
fn escaped_group(policy: &Node) -> Option<&str> {
    let escaped = policy.text_at("spec.filterTags.extract")?.split("$${").skip(1);
    escaped.filter_map(|rest| Some(rest.split_once('}')?.0)).find(|name| is_group(policy, name))
}
