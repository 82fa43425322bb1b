//! What a kustomization asks for and a build does not do: `transformers`, `vars`, and keys that are
//! not known. Whatever these could change is spoiled, so that it is not followed as it was before.

use super::build::Build;
use super::configurations::{change_all, changed, with_pairs};
use super::files::Files;
use super::keys::unknown_key;
use super::overlay::Overlay;
use super::replacements;
use super::resource::Resource;
use super::target;
use super::target::PatchTarget;
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml::{Node, mentions};

/// The keys that a build applies or examines, and those that change no object that it keeps.
const KEYS: &str = "apiVersion kind metadata resources bases components configMapGenerator \
    secretGenerator generatorOptions generators helmCharts helmGlobals helmChartInflationGenerator \
    patches patchesStrategicMerge patchesJson6902 namespace namePrefix nameSuffix labels \
    commonLabels commonAnnotations images imageTags replicas replacements configurations \
    transformers vars crds openapi validators buildMetadata sortOptions";

/// The warning if the kustomization has a key that is not known.
pub fn unknown(overlay: &Overlay) -> Option<Diagnostic> {
    unknown_key(overlay.file.as_ref()?, KEYS)
}

pub fn check<'t>(build: &mut Build<'t>, files: &Files<'t>, folder: &str, overlay: &Overlay) {
    for entry in overlay.list("transformers") {
        let outcome = build.documents(files, folder, entry).and_then(|plugins| {
            plugins.iter().try_for_each(|plugin| transformer(build, files, folder, plugin))
        });
        outcome.unwrap_or_else(|error| build.spoil_all(&error));
    }
    for var in overlay.list("vars") {
        let reference = format!("$({})", var.text_at("name").unwrap_or_default());
        let uses = |r: &Resource| r.node().has_text(&|text| text.contains(&reference));
        doubt(build, var, "entry of `vars`", &build.positions(uses));
    }
    // A schema can make patches merge lists, and references follow names.
    for entry in overlay.schemas() {
        let text =
            build.file(files, folder, entry).ok().and_then(|file| files.tree.searchable(file));
        let is_named = |r: &Resource| text.is_none_or(|text| mentions(text, r.kind_name()));
        doubt(build, entry, "schema", &build.positions(|r| r.is_image_object() && is_named(r)));
    }
}

fn transformer<'t>(
    build: &mut Build<'t>,
    files: &Files<'t>,
    folder: &str,
    plugin: &Node,
) -> Result<(), Diagnostic> {
    let is_builtin = plugin.text_at("apiVersion") == Some("builtin");
    let kind = plugin.text_at("kind").unwrap_or("transformer");
    let specs = || plugin.items_at("fieldSpecs");
    let reached = match kind.strip_suffix("Transformer").filter(|_| is_builtin) {
        Some("Label" | "Annotations") => {
            for pairs in ["labels", "annotations"].iter().filter_map(|key| plugin.get(key)) {
                specs().for_each(|spec| change_all(build, spec, &|old| with_pairs(old, pairs)));
            }
            return Ok(());
        }
        Some("Namespace") => {
            let Some(new) = plugin.at("metadata.namespace") else { return Ok(()) };
            let is_kept = |old: &&Node| plugin.is_true("unsetOnly") && old.text() != Some("");
            let change = |old: Option<&Node>| Some(old.filter(is_kept).unwrap_or(new).clone());
            for resource in &mut build.resources {
                resource.remember_id();
                let own = change(resource.node().at("metadata.namespace"));
                if let Some(own) = own.filter(|_| target::is_namespaced(resource)) {
                    resource.set(&["metadata", "namespace"], own);
                }
            }
            let others = specs().filter(|spec| spec.text_at("path") != Some("metadata/namespace"));
            others.for_each(|spec| change_all(build, spec, &change));
            return Ok(());
        }
        Some("ImageTag" | "ReplicaCount" | "Prefix" | "Suffix" | "PrefixSuffix") => {
            build.positions(|r| specs().any(|spec| reaches(spec, r)))
        }
        Some("Replacement") => {
            let entries = plugin.items_at("replacements").cloned();
            let all = replacements::of(build, files, folder, entries)?;
            let targets = all.iter().flat_map(|replacement| replacement.items_at("targets"));
            let at_stake = targets.flat_map(|target| {
                let fields = replacements::fields(target);
                let mut selected = replacements::selected(build, target);
                selected
                    .retain(|&at| fields.iter().any(|field| build.resources[at].depends_on(field)));
                selected
            });
            at_stake.collect()
        }
        Some("Patch" | "PatchJson6902" | "PatchStrategicMerge") => {
            patched(build, files, folder, plugin)?
        }
        _ => build.positions(|_| true),
    };
    doubt(build, plugin, kind, &reached);
    Ok(())
}

fn reaches(spec: &Node, resource: &Resource) -> bool {
    resource.depends_on(&spec.text_at("path").unwrap_or_default().replace('/', "."))
        && changed(spec, resource, &|_| Some(spec.clone())).is_some()
}

/// A target that cannot be read may select anything.
fn patched<'t>(
    build: &mut Build<'t>,
    files: &Files<'t>,
    folder: &str,
    plugin: &Node,
) -> Result<Vec<usize>, Diagnostic> {
    if let Some(target) = plugin.get("target") {
        let read = PatchTarget::read(target).ok();
        let selected = build.positions(|r| read.as_ref().is_none_or(|target| target.selects(r)));
        selected.is_empty().then(|| build.note_patched(target));
        return Ok(selected);
    }
    let inline = ["path", "patch", "patches"].into_iter().filter_map(|key| plugin.get(key));
    let mut patches = Vec::new();
    for entry in plugin.items_at("paths").chain(inline) {
        patches.extend(build.documents(files, folder, entry)?);
    }
    Ok(build.positions(|r| patches.iter().any(|patch| target::nearly_names(patch, r))))
}

/// The warning travels with each object, and shows where an update depends on one.
fn doubt(build: &mut Build<'_>, at: &Node, what: &str, positions: &[usize]) {
    for &index in positions {
        let resource = &mut build.resources[index];
        if resource.is(ObjectKind::Namespace) {
            continue;
        }
        let cause = format!(
            "this {what} is not applied, and can change {}, so the values that depend on it stay",
            resource.title()
        );
        let remedy = "make the change with `patches`, or keep it away from Flux's objects";
        let problem = Problem::new(cause, remedy).naming_policies(resource.policy_name());
        resource.mark_unknown(&problem.at(Code::UnsupportedTransformer, &at.place()));
    }
}
