//! `configurations`: more fields for kustomize's own transformers to change.

use super::build::Build;
use super::field_path::{FieldUpdate, write_through};
use super::files::Files;
use super::overlay::Overlay;
use super::resource::Resource;
use crate::domain::flux::kind::group_and_version;
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::yaml::Node;

/// Whether a field spec, or an entry of `nameReference`, is for an object.
pub fn is_for(spec: &Node, resource: &Resource) -> bool {
    let (group, version) = group_and_version(resource.node());
    [("kind", resource.kind_name()), ("group", group), ("version", version)]
        .iter()
        .all(|(key, actual)| spec.text_at(key).is_none_or(|wanted| wanted == *actual))
}

/// The object with the field of a spec changed; `None` if it has no such field.
pub fn changed(spec: &Node, resource: &Resource, change: FieldUpdate<'_>) -> Option<Node> {
    let keys: Vec<_> = spec.text_at("path")?.trim_start_matches('/').split('/').collect();
    let node = Some(resource.node()).filter(|_| is_for(spec, resource) && !resource.is_guess)?;
    write_through(Some(node), &keys, spec.is_true("create").then_some(spec), change)
}

pub fn change_all(build: &mut Build<'_>, spec: &Node, change: FieldUpdate<'_>) {
    for resource in &mut build.resources {
        changed(spec, resource, change).into_iter().for_each(|new| resource.replace(new));
    }
}

/// A map of labels or annotations with `pairs` added.
pub fn with_pairs(old: Option<&Node>, pairs: &Node) -> Option<Node> {
    let old = old.map_or(Some(pairs.map([])), |old| old.is_map().then(|| old.clone()))?;
    Some(old.with_all(pairs.entries().into_iter().map(|(k, v)| (k.clone(), Some(v.clone())))))
}

/// They hold for the overlays above too.
pub fn read<'t>(build: &mut Build<'t>, files: &Files<'t>, folder: &str, overlay: &Overlay) {
    for entry in overlay.list("configurations") {
        match build.documents(files, folder, entry) {
            Ok(documents) => build.add_configurations(&documents),
            Err(error) => build.spoil_all(&error),
        }
    }
}

/// Does to the configured fields what an overlay does to the usual ones.
pub fn apply(build: &mut Build<'_>, overlay: &Overlay) {
    let all = build.configurations.clone();
    let specs = |section: &'static str| {
        let specs = all.iter().flat_map(move |configuration| configuration.items_at(section));
        specs.filter(|spec| spec.text_at("path") != Some("metadata/name"))
    };
    if let Some(namespace) = &overlay.namespace {
        specs("namespace").for_each(|spec| change_all(build, spec, &|_| Some(namespace.clone())));
    }
    for (section, affix) in [("namePrefix", &overlay.prefix), ("nameSuffix", &overlay.suffix)] {
        let Some((affix, text)) = affix.as_ref().and_then(|node| Some((node, node.text()?))) else {
            continue;
        };
        let change =
            |old: Option<&Node>| {
                let old = old.map_or(Some(""), Node::text)?;
                Some(affix.string(
                    if section == "namePrefix" { [text, old] } else { [old, text] }.concat(),
                ))
            };
        specs(section).for_each(|spec| change_all(build, spec, &change));
    }
    let mut add = |spec, pairs: &Node| change_all(build, spec, &|old| with_pairs(old, pairs));
    for entry in overlay.list("labels") {
        let Some(pairs) = entry.get("pairs") else { continue };
        let common = specs("commonLabels").filter(|_| entry.is_true("includeSelectors"));
        entry.items_at("fields").chain(common).for_each(|spec| add(spec, pairs));
    }
    for section in ["commonLabels", "commonAnnotations"] {
        overlay.get(section).inspect(|pairs| specs(section).for_each(|spec| add(spec, pairs)));
    }
    for image in overlay.list("images") {
        specs("images").for_each(|spec| doubt_image(build, spec, image));
    }
}

fn doubt_image(build: &mut Build<'_>, spec: &Node, image: &Node) {
    let (name, field) = (image.text_at("name"), spec.text_at("path").unwrap_or_default());
    let change = |old: Option<&Node>| old?.text()?.starts_with(name?).then(|| image.clone());
    for resource in &mut build.resources {
        let is_changed =
            changed(spec, resource, &change).is_some_and(|node| !node.equals(resource.node()));
        if is_changed && resource.depends_on(&field.replace('/', ".")) {
            let cause = format!(
                "this entry of `images` is not applied, and `configurations` lets it change {}",
                resource.title()
            );
            let problem = Problem::new(cause, "make the change with `patches`")
                .naming_policies(resource.policy_name());
            resource.mark_unknown(&problem.at(Code::UnsupportedTransformer, &image.place()));
        }
    }
}

/// The last step of a build: references follow the objects that were renamed.
pub fn follow_renames(build: &mut Build<'_>) {
    let configurations = build.configurations.clone();
    for entry in
        configurations.iter().flat_map(|configuration| configuration.items_at("nameReference"))
    {
        let renamed = build
            .resources
            .iter()
            .filter(|resource| is_for(entry, resource) && resource.has_history());
        let renamed: Vec<_> = renamed.cloned().collect();
        for spec in entry.items_at("fieldSpecs").filter(|_| !renamed.is_empty()) {
            build.resources.iter_mut().for_each(|resource| follow(resource, spec, &renamed));
        }
    }
}

fn follow(referrer: &mut Resource, spec: &Node, renamed: &[Resource]) {
    let is_ambiguous = std::cell::Cell::new(false);
    let change = |old: Option<&Node>| {
        let old = old?;
        let name = old.text().or(old.text_at("name"))?;
        let namespace = old.text_at("namespace").or(referrer.id().namespace.as_deref());
        let was_named = |resource: &&Resource| {
            resource.every_id().any(|id| id.name == name)
                && resource.every_id().any(|id| id.is_in(namespace))
        };
        let mut found: Vec<_> = renamed.iter().filter(was_named).collect();
        crate::domain::types::collections::narrow(&mut found, |resource| {
            resource.id().is_in(namespace)
        });
        crate::domain::types::collections::narrow(&mut found, |resource| {
            resource.affixes() == referrer.affixes()
        });
        let id = found.first()?.id();
        is_ambiguous.set(is_ambiguous.get() || found.iter().any(|resource| resource.id() != id));
        let (name, namespace) = (old.string(&id.name), id.namespace.as_ref());
        Some(match namespace {
            _ if !old.is_map() => name,
            Some(own) => old.with_at(&["name"], name).with_at(&["namespace"], old.string(own)),
            None => old.with_at(&["name"], name),
        })
    };
    let Some(new) = changed(spec, referrer, &change) else { return };
    if is_ambiguous.get() {
        let cause = format!("a reference in {} fits several renamed objects", referrer.title());
        let problem = Problem::new(cause, "set the reference with `patches`")
            .naming_policies(referrer.policy_name());
        referrer.mark_unknown(&problem.at(Code::UnsupportedTransformer, &spec.place()));
    }
    referrer.replace(new);
}
