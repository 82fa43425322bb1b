//! Reads the objects that Flux v1 annotations may automate, each under the patch that overrides it.

use std::collections::BTreeMap;

use super::generated::Generators;
use crate::domain::flux::{is_chart_template, unpacked};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::{Node, YamlFile, mentions};

pub const SWITCHES: [&str; 2] = ["fluxcd.io/automated", "flux.weave.works/automated"];

pub struct Annotated<'t> {
    pub sources: BTreeMap<&'t str, YamlFile<'t>>,
    pub generators: Generators<'t>,
    /// The files that matter and cannot be read.
    pub unread: BTreeMap<&'t str, Diagnostic>,
}

/// An object as one daemon would have applied it.
pub struct DaemonObject {
    pub node: Node,
    /// Why it may be overridden by something that cannot be read.
    pub fault: Option<Diagnostic>,
}

impl<'t> Annotated<'t> {
    /// `None` if no file has the annotation.
    pub fn read(tree: &'t Tree) -> Option<Self> {
        let files = || tree.yaml().filter_map(|(file, content)| Some((file, content.ok()?)));
        let has_switch = |bytes| {
            mentions(bytes, "/automated") && SWITCHES.iter().any(|key| mentions(bytes, key))
        };
        let switched: Vec<_> = files()
            .filter(|(file, bytes)| has_switch(bytes) && !is_in_chart(tree, file))
            .map(|(file, _)| file)
            .collect();
        if switched.is_empty() {
            return None;
        }
        let mut all = Self {
            sources: BTreeMap::new(),
            generators: Generators::of(tree),
            unread: BTreeMap::new(),
        };
        for (file, content) in tree.yaml() {
            let generator = all
                .generators
                .above(file)
                .ok()
                .flatten()
                .filter(|generator| !generator.patches.is_empty());
            let matters = switched.binary_search(&file).is_ok()
                || generator.is_some_and(|generator| generator.is_patch(file));
            // A patch file may automate an object whose own file says nothing.
            if matters || (generator.is_some() && !is_in_chart(tree, file)) {
                let unread =
                    |problem: &Problem| problem.clone().in_file(Code::UnreadableFile, file);
                match content.map_err(unread).and_then(|bytes| YamlFile::open(file, bytes)) {
                    Ok(source) => drop(all.sources.insert(file, source)),
                    Err(error) => all.unread.extend(matters.then_some((file, error))),
                }
            }
        }
        Some(all)
    }

    fn documents(&self, file: &str) -> impl Iterator<Item = &Node> {
        let roots = self.sources.get(file).into_iter().flat_map(|source| &source.parsed.documents);
        roots.flat_map(|root| unpacked(root)).filter(|node| node.is_map())
    }

    pub fn objects(&self) -> Vec<DaemonObject> {
        let mut objects = Vec::new();
        for &file in self.sources.keys() {
            let (generator, fault) = self
                .generators
                .above(file)
                .map_or_else(|error| (None, Some(error)), |generator| (generator, None));
            let patches =
                generator.map(|generator| generator.patches_over(file)).unwrap_or_default();
            for node in self.documents(file) {
                if generator.is_some_and(|generator| generator.is_patch(file)) {
                    // Its manifest may come from a remote base, or from a command.
                    let is_alone = self.manifests_under(file).all(|other| !is_same(node, other));
                    objects
                        .extend(is_alone.then(|| DaemonObject { node: node.clone(), fault: None }));
                } else if patches.is_empty() {
                    objects.push(DaemonObject { node: node.clone(), fault: fault.cloned() });
                } else {
                    objects.extend(patches.iter().map(|patch| {
                        let own = self.documents(patch).filter(|patch| is_same(patch, node));
                        let node = own.fold(node.clone(), |node, patch| merged(&node, patch));
                        DaemonObject { node, fault: self.unread.get(patch).cloned() }
                    }));
                }
            }
        }
        objects
    }

    fn manifests_under(&self, patch: &str) -> impl Iterator<Item = &Node> {
        let is_under = move |file: &&&str| {
            let generator = self.generators.above(file).ok().flatten();
            generator.is_some_and(|generator| {
                !generator.is_patch(file) && generator.patches_over(file).contains(&patch)
            })
        };
        self.sources.keys().filter(is_under).flat_map(|file| self.documents(file))
    }
}

/// A strategic merge, as far as images go: containers merge by name, other lists are replaced.
fn merged(old: &Node, patch: &Node) -> Node {
    let named = |list: &Node| {
        list.items().is_some_and(|mut items| items.all(|item| item.get("name").is_some()))
    };
    if named(old) && named(patch) {
        let mut items: Vec<_> = old.items().into_iter().flatten().cloned().collect();
        for new in patch.items().into_iter().flatten() {
            match items.iter_mut().find(|item| item.text_at("name") == new.text_at("name")) {
                Some(item) => *item = merged(item, new),
                None => items.push(new.clone()),
            }
        }
        return old.list(items.into_iter().filter(|item| item.text_at("$patch") != Some("delete")));
    }
    if !old.is_map() || !patch.is_map() {
        return patch.clone();
    }
    patch.entries().into_iter().fold(old.clone(), |map, (key, new)| {
        let name = key.text().unwrap_or_default();
        match map.get(name) {
            _ if new.is_null() => map.without(name),
            Some(old) => map.with(key, merged(old, new)),
            None => map.with(key, new.clone()),
        }
    })
}

/// A generator may have set the namespace, so a missing one matches any.
fn is_same(patch: &Node, object: &Node) -> bool {
    let both = |path| patch.text_at(path).zip(object.text_at(path));
    ["kind", "metadata.name"].iter().all(|path| both(path).is_some_and(|(a, b)| a == b))
        && both("metadata.namespace").is_none_or(|(a, b)| a == b)
}

fn is_in_chart(tree: &Tree, file: &str) -> bool {
    let holds =
        |folder: &str, name| path::join(folder, name).is_some_and(|path| tree.exists(&path));
    let is_template = is_chart_template(tree, file);
    is_template
        || path::ancestors(file)
            .any(|folder| holds(folder, "Chart.yaml") && holds(folder, "values.yaml"))
}
