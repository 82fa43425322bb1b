//! What the `images` of kustomizations do to an image that a file names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::domain::flux::{Build, Files, KustomizeBuilder, Overlay, replacements};
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::Location;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::Node;
use crate::go::regexp::Pattern;

/// One entry of `images`, or the target of a replacement that writes an image.
struct Override {
    location: Location,
    reach: OverrideMatch,
    /// What it does, unless that is to set the version.
    change: Option<String>,
    sets_version: bool,
}

enum OverrideMatch {
    /// Kustomize takes a name for a pattern.
    Name(String, Option<Pattern>),
    Objects(Node),
}

/// Something that applies `images` to files.
#[derive(Default)]
struct OverrideLayer<'t> {
    files: BTreeSet<&'t str>,
    overrides: Vec<Override>,
}

#[derive(Default)]
pub struct Overrides<'t> {
    layers: Vec<OverrideLayer<'t>>,
    /// For each build that nothing else includes, its layers.
    builds: Vec<Vec<usize>>,
    /// By file, the builds that read it.
    readers: HashMap<&'t str, Vec<usize>>,
}

impl Override {
    /// A map as kustomize has it, or `OLD=NEW:TAG` as Argo CD has it.
    fn of(entry: &Node) -> Option<Self> {
        let (old, new) = match entry.text() {
            Some(text) => text.split_once('=').unwrap_or((text, text)),
            None => (entry.text_at("name")?, entry.text_at("newName").unwrap_or_default()),
        };
        let (old, new) = (Parts::of(RefPart::Whole, old), Parts::of(RefPart::Whole, new));
        let has_version = entry.get("newTag").or(entry.get("digest")).is_some();
        let name = old.name?;
        let pattern =
            name.contains(['*', '+', '(', '[', '|']).then(|| Pattern::small(&format!("^{name}$")));
        let renamed = new.name.filter(|new_name| !new_name.is_empty() && *new_name != name);
        let renamed = renamed.map(|new| format!("renames it to `{new}`; set `newTag` there"));
        Some(Self {
            location: entry.place(),
            reach: OverrideMatch::Name(name.to_owned(), pattern.and_then(Result::ok)),
            change: renamed
                .or(entry.text_at("tagSuffix").map(|suffix| format!("adds `{suffix}` to its tag"))),
            sets_version: has_version || new.tag.or(new.digest).is_some(),
        })
    }

    fn of_target(target: &Node) -> Option<Self> {
        target
            .items_at("fieldPaths")
            .filter_map(Node::text)
            .find(|field_path| field_path.ends_with(".image"))?;
        let (reach, change) =
            (OverrideMatch::Objects(target.get("select")?.clone()), "replaces it");
        Some(Self {
            location: target.place(),
            reach,
            change: Some(change.into()),
            sets_version: false,
        })
    }

    /// `holder` is the object or the entry of `images` that names the image.
    fn applies(&self, image: &str, holder: &Node) -> bool {
        self.location != holder.place()
            && match &self.reach {
                OverrideMatch::Name(name, pattern) => {
                    name == image || pattern.as_ref().is_some_and(|pattern| pattern.is_match(image))
                }
                OverrideMatch::Objects(select) => {
                    [("kind", "kind"), ("name", "metadata.name")].iter().all(|(key, field_path)| {
                        select
                            .text_at(key)
                            .is_none_or(|wanted| holder.text_at(field_path) == Some(wanted))
                    })
                }
            }
    }
}

/// What the `images` of a HelmRelease's post renderers do to an image.
pub fn post_rendered(release: &Node, image: &str) -> Option<String> {
    let entries = release
        .items_at("spec.postRenderers")
        .flat_map(|renderer| renderer.items_at("kustomize.images"));
    let entry = entries.filter_map(Override::of).find(|entry| entry.applies(image, release))?;
    Some(format!(
        "the entry at {} {}",
        entry.location,
        entry.change.as_deref().unwrap_or("sets its tag")
    ))
}

/// All that a kustomization does to images.
fn of_overlay(files: &Files<'_>, folder: &str, overlay: &Overlay) -> Vec<Override> {
    let mut build = Build::default();
    let plugins =
        overlay.list("transformers").flat_map(|entry| build.documents(files, folder, entry));
    let plugins: Vec<_> = plugins.flatten().collect();
    let entries =
        overlay.list("images").chain(plugins.iter().filter_map(|plugin| plugin.get("imageTag")));
    let copies = replacements(&mut build, files, folder, overlay.list("replacements").cloned());
    let targets = copies.iter().flatten().flat_map(|copy| copy.items_at("targets"));
    entries.filter_map(Override::of).chain(targets.filter_map(Override::of_target)).collect()
}

impl<'t> Overrides<'t> {
    /// `appliers` are the folders that Flux or Argo CD build, each with the `images` that it adds.
    pub fn new(tree: &'t Tree, appliers: &[(String, Vec<Node>)]) -> Self {
        let mut builder = KustomizeBuilder::new(Files::new(tree, "", &[]), &Budget::default());
        let (overlays, mut all) = (builder.files.overlays.clone(), Self::default());
        let files = builder.files.unfiltered();
        let mut add = |folder: &str, overrides| {
            all.layers
                .push(OverrideLayer { files: builder.build(folder).reads.clone(), overrides });
            all.layers.len() - 1
        };
        let (mut by_file, mut listed) = (BTreeMap::new(), BTreeSet::new());
        for (folder, (file, overlay)) in overlays.iter() {
            // A component's entries hold for all that lists it.
            let components = overlay
                .components
                .iter()
                .filter_map(|component| path::join(folder, component.text()?));
            let from_components = components.filter_map(|folder| overlays.get_key_value(&*folder));
            let from_components = from_components
                .flat_map(|(folder, (_, component))| of_overlay(&files, folder, component));
            let own = of_overlay(&files, folder, overlay).into_iter();
            by_file.insert(*file, add(folder, own.chain(from_components).collect()));
            listed.extend(overlay.needs().filter_map(|entry| path::join(folder, entry)));
        }
        let mut tops = Vec::new();
        for (folder, entries) in appliers.iter().filter(|(folder, _)| tree.is_folder(folder)) {
            tops.push(add(folder, entries.iter().filter_map(Override::of).collect()));
            listed.insert(folder.clone());
        }
        let unlisted = overlays.iter().filter(|(folder, _)| !listed.contains(**folder));
        tops.extend(unlisted.map(|(_, (file, _))| by_file[file]));
        for top in tops {
            let files = &all.layers[top].files;
            files
                .iter()
                .for_each(|file| all.readers.entry(file).or_default().push(all.builds.len()));
            all.builds.push(
                files.iter().filter_map(|file| by_file.get(file).copied()).chain([top]).collect(),
            );
        }
        all
    }

    /// Why the tag at a place is not one of the image `name`, or is never used.
    pub fn objection(&self, name: &str, file: &str, holder: &Node) -> Option<String> {
        let mut retagged = None;
        let mut is_used = false;
        for build in self.readers.get(file)? {
            let layers = self.builds[*build].iter().map(|&layer| &self.layers[layer]);
            let all = layers
                .filter(|layer| layer.files.contains(file))
                .flat_map(|layer| &layer.overrides);
            let own: Vec<_> = all.filter(|entry| entry.applies(name, holder)).collect();
            let changed =
                own.iter().find_map(|entry| Some((&entry.location, entry.change.as_ref()?)));
            match (own.iter().find(|entry| entry.sets_version), changed) {
                (Some(entry), _) => retagged = Some(&entry.location),
                (None, Some((location, change))) => {
                    return Some(format!("the entry at {location} {change}"));
                }
                (None, None) => is_used = true,
            }
        }
        retagged.filter(|_| !is_used).map(|_| "a kustomization's `images` sets its tag".to_owned())
    }
}
