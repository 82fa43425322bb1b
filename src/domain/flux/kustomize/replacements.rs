//! `replacements`: a value of one object is copied into others.

use std::collections::BTreeSet;

use super::build::Build;
use super::field_path::PathStep;
use super::files::Files;
use super::overlay::Overlay;
use super::resource::Resource;
use super::target::PatchTarget;
use super::{field_path, target};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml::Node;

/// Put into a ConfigMap in place of one value, so that its other variables stay known.
const UNKNOWN: &str = "${?}";

/// Those of a kustomization, inline or in files. An error is for a file that cannot be read.
pub fn of<'t>(
    build: &mut Build<'t>,
    files: &Files<'t>,
    folder: &str,
    entries: impl IntoIterator<Item = Node>,
) -> Result<Vec<Node>, Diagnostic> {
    let mut all = Vec::new();
    for entry in entries {
        let Some(path) = entry.get("path") else {
            all.push(entry);
            continue;
        };
        for root in build.documents(files, folder, path)? {
            all.extend(
                root.items().map_or_else(|| vec![&root], Iterator::collect).into_iter().cloned(),
            );
        }
    }
    Ok(all)
}

/// The other kinds that values may come from, for the objects that `is_kept`. `None` if any may.
pub fn source_kinds(all: &[Node], is_kept: impl Fn(&str) -> bool) -> Option<BTreeSet<String>> {
    let mut kinds = BTreeSet::<String>::new();
    loop {
        let is_reached = |target: &Node| {
            let kind = target
                .text_at("select.kind")
                .filter(|kind| kind.chars().all(char::is_alphanumeric));
            kind.is_none_or(|kind| is_kept(kind) || kinds.contains(kind))
        };
        let sources =
            all.iter().filter(|replacement| replacement.items_at("targets").any(is_reached));
        let sources = sources.filter_map(|replacement| replacement.get("source"));
        let found = sources.map(|source| source.text_at("kind").map(str::to_owned));
        let found: BTreeSet<_> = found.collect::<Option<_>>()?;
        if found == kinds {
            return Some(kinds);
        }
        kinds = found;
    }
}

pub fn apply<'t>(build: &mut Build<'t>, files: &Files<'t>, folder: &str, overlay: &Overlay) {
    let all = match of(build, files, folder, overlay.list("replacements").cloned()) {
        Ok(all) => all,
        Err(error) => return build.spoil_all(&error),
    };
    for replacement in &all {
        let value = value_of(build, replacement);
        for target in replacement.items_at("targets") {
            let selected = selected(build, target);
            let unmet = target.get("select").filter(|_| selected.is_empty());
            unmet.inspect(|select| build.note_patched(select));
            for index in selected {
                for field in fields(target) {
                    let resource = &mut build.resources[index];
                    let outcome =
                        value.clone().and_then(|value| Ok(set(resource, target, field, &value)?));
                    if let Err(error) = outcome {
                        doubt(build, index, target, field, error);
                    }
                }
            }
        }
    }
}

pub fn fields(target: &Node) -> Vec<&str> {
    let fields: Vec<_> = target.items_at("fieldPaths").filter_map(Node::text).collect();
    if fields.is_empty() { vec!["metadata.name"] } else { fields }
}

/// A selection that cannot be read may select anything.
pub fn selected(build: &Build<'_>, target: &Node) -> Vec<usize> {
    let select = target.get("select").and_then(|select| PatchTarget::read(select).ok());
    let rejects: Vec<_> =
        target.items_at("reject").filter_map(|reject| PatchTarget::read(reject).ok()).collect();
    build.positions(|resource| {
        !resource.is_guess
            && select.as_ref().is_none_or(|select| select.selects_as_ever_named(resource))
            && !rejects.iter().any(|reject| reject.rejects(resource))
    })
}

/// Why a replacement cannot be followed.
#[derive(Clone)]
struct ReplacementError {
    /// Completes "this replacement …".
    why: String,
    /// The ImagePolicy that this speaks of, if any.
    policy: Option<String>,
}

impl From<String> for ReplacementError {
    fn from(why: String) -> Self {
        Self { why, policy: None }
    }
}

fn value_of(build: &Build<'_>, replacement: &Node) -> Result<Node, ReplacementError> {
    let Some(source) = replacement.get("source") else {
        return replacement
            .get("sourceValue")
            .cloned()
            .ok_or_else(|| "has no `source`".to_owned().into());
    };
    let found = build.positions(|resource| target::is_source(source, resource));
    let [index] = found[..] else {
        return Err(format!("finds {} objects that fit its `source`", found.len()).into());
    };
    let (resource, field) =
        (&build.resources[index], source.text_at("fieldPath").unwrap_or("metadata.name"));
    let steps = field_path::dotted(field);
    let is_in_list =
        |step: &PathStep| !matches!(step, PathStep::Key(key) if key.parse::<usize>().is_err());
    // Kustomize merges the lists of other kinds by key, and sets their images and replicas.
    let is_modelled = match resource.kind() {
        Some(ObjectKind::Secret) => field.starts_with("metadata."),
        Some(_) => true,
        None => !steps.iter().any(is_in_list) && field != "spec.replicas",
    };
    let value = field_path::read(resource.node(), &steps);
    let is_hidden = |text: &str| text.contains(UNKNOWN) || text.starts_with("ENC[");
    let is_unknown = resource.is_guess
        || !resource.faults.is_empty()
        || value.is_some_and(|value| value.has_text(&is_hidden));
    let of_source = |why| ReplacementError { why, policy: resource.policy_name() };
    if !is_modelled || is_unknown {
        return Err(of_source(format!(
            "takes `{field}` of {}, which is not known",
            resource.title()
        )));
    }
    let is_filled = |value: &&Node| {
        value.text().is_some()
            || !value.entries().is_empty()
            || value.items().is_some_and(|all| all.count() > 0)
    };
    let value = value
        .filter(is_filled)
        .ok_or_else(|| of_source(format!("finds no `{field}` in {}", resource.title())))?;
    let Some((delimiter, index)) = part(source) else { return Ok(value.clone()) };
    let part = value.text().zip(usize::try_from(index).ok());
    let part = part.and_then(|(text, index)| text.split(delimiter).nth(index));
    part.map(|part| value.string(part)).ok_or(format!("finds no part {index} in `{field}`").into())
}

/// The `delimiter` and `index` of a source or target.
fn part(selector: &Node) -> Option<(&str, isize)> {
    let index = selector.text_at("options.index").and_then(|index| index.parse().ok());
    Some((selector.text_at("options.delimiter")?, index.unwrap_or(0)))
}

fn set(resource: &mut Resource, target: &Node, field: &str, value: &Node) -> Result<(), String> {
    let change = |old: Option<&Node>| {
        let Some((delimiter, index)) = part(target) else {
            return match old.filter(|old| old.text().is_some() && !old.is_null()) {
                // A single value keeps its type.
                Some(old) if old.is_string() => value.text().map(|text| value.string(text)),
                Some(_) => value.text().map(|text| value.unquoted(text)),
                None => Some(value.clone()),
            };
        };
        let mut parts: Vec<_> = old.map_or(Some(""), Node::text)?.split(delimiter).collect();
        let place = usize::try_from(index)
            .map_or(0..0, |index| index.min(parts.len())..index.saturating_add(1).min(parts.len()));
        parts.splice(place, [value.text()?]);
        Some(value.string(parts.join(delimiter)))
    };
    let create = target.is_true("options.create").then_some(target);
    let new = field_path::write(Some(resource.node()), &field_path::dotted(field), create, &change);
    let new = new.filter(|new| !new.is_oversized()).ok_or("does not fit the object")?;
    resource.replace(new);
    Ok(())
}

fn doubt(build: &mut Build<'_>, index: usize, target: &Node, field: &str, error: ReplacementError) {
    let ReplacementError { why, policy } = error;
    let resource = &mut build.resources[index];
    let cause = format!("this replacement {why}, so `{field}` of {} is unknown", resource.title());
    let problem = Problem::new(cause, "correct it, or take the value from a ConfigMap in Git")
        .naming_policies(resource.policy_name().into_iter().chain(policy));
    let warning = problem.at(Code::UnsupportedTransformer, &target.place());
    match &field_path::dotted(field)[..] {
        [PathStep::Key(data), PathStep::Key(key), ..]
            if data == "data" && resource.is(ObjectKind::ConfigMap) =>
        {
            resource.set(&["data", key], target.string(UNKNOWN));
        }
        _ if resource.depends_on(field) => return resource.mark_unknown(&warning),
        _ => {}
    }
    build.remarks.push(warning);
}
