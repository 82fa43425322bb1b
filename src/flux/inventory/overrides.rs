//! What the `images` of kustomizations do to an image that a file names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::budget::Budget;
use crate::diagnostic::Place;
use crate::flux::kustomize::{Builder, Files};
use crate::flux::{Field, Parts};
use crate::tree::{Tree, path};
use crate::yaml::Node;

/// One entry of `images`.
struct Override {
    place: Place,
    name: String,
    new_name: Option<String>,
    sets_version: bool,
}

/// Something that applies `images` to files.
#[derive(Default)]
struct Layer<'t> {
    files: BTreeSet<&'t str>,
    overrides: Vec<Override>,
}

#[derive(Default)]
pub struct Overrides<'t> {
    layers: Vec<Layer<'t>>,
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
        let (old, new) = (Parts::of(Field::Whole, old), Parts::of(Field::Whole, new));
        let has_version = entry.get("newTag").or(entry.get("digest")).is_some();
        Some(Self {
            place: entry.place(),
            name: old.name?.to_owned(),
            new_name: new
                .name
                .filter(|name| !name.is_empty() && new.name != old.name)
                .map(str::to_owned),
            sets_version: has_version || new.tag.or(new.digest).is_some(),
        })
    }
}

impl<'t> Overrides<'t> {
    /// `appliers` are the folders that Flux or Argo CD build, each with the `images` that it adds.
    pub fn new(tree: &'t Tree, appliers: &[(String, Vec<Node>)]) -> Self {
        let mut builder = Builder::new(Files::new(tree, "", &[]), &Budget::default());
        let (overlays, mut all) = (builder.files.overlays.clone(), Self::default());
        let mut add = |folder: &str, entries: Vec<&Node>| {
            let overrides = entries.into_iter().filter_map(Override::of).collect();
            all.layers.push(Layer { files: builder.build(folder).reads.clone(), overrides });
            all.layers.len() - 1
        };
        let (mut by_file, mut listed) = (BTreeMap::new(), BTreeSet::new());
        for (folder, (file, overlay)) in overlays.iter() {
            // A component's entries hold for all that lists it.
            let components =
                overlay.components.iter().filter_map(|it| path::join(folder, it.text()?));
            let components: Vec<_> = components.filter_map(|it| overlays.get(&*it)).collect();
            let lent = components.iter().flat_map(|(_, component)| component.list("images"));
            by_file.insert(*file, add(folder, overlay.list("images").chain(lent).collect()));
            listed.extend(overlay.needs().filter_map(|entry| path::join(folder, entry)));
        }
        let mut tops = Vec::new();
        for (folder, entries) in appliers.iter().filter(|(folder, _)| tree.is_folder(folder)) {
            tops.push(add(folder, entries.iter().collect()));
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

    /// Why the tag at a place is not one of the image `name`, or is never used. `entry` is the place
    /// of the entry of `images` that holds it, if one does.
    pub fn objection(&self, name: &str, file: &str, entry: Option<&Place>) -> Option<String> {
        let mut retagged = None;
        let mut is_used = false;
        for build in self.readers.get(file)? {
            let layers = self.builds[*build].iter().map(|&layer| &self.layers[layer]);
            let all =
                layers.filter(|layer| layer.files.contains(file)).flat_map(|it| &it.overrides);
            let own: Vec<_> =
                all.filter(|it| it.name == name && Some(&it.place) != entry).collect();
            match (
                own.iter().find(|it| it.sets_version),
                own.iter().find_map(|it| Some((it, it.new_name.as_ref()?))),
            ) {
                (Some(one), _) => retagged = Some(&one.place),
                (None, Some((one, new))) => {
                    return Some(format!(
                        "`images` at {} renames it to `{new}`; set `newTag` there",
                        one.place
                    ));
                }
                (None, None) => is_used = true,
            }
        }
        retagged.filter(|_| !is_used).map(|_| "a kustomization's `images` sets its tag".to_owned())
    }
}
