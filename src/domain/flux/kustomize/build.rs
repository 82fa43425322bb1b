//! The result of building a folder, and the steps that change every object in it.

use std::collections::BTreeSet;

use super::files::Files;
use super::overlay::Overlay;
use super::resource::Resource;
use super::target::PatchTarget;
use super::{target, traces};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem, tidy};
use crate::domain::types::tree::path;
use crate::domain::yaml;
use crate::domain::yaml::Node;

#[derive(Clone, Default)]
pub struct Build<'t> {
    pub resources: Vec<Resource>,
    /// Every file that it depends on.
    pub reads: BTreeSet<&'t str>,
    pub diagnostics: Vec<Diagnostic>,
    /// Warnings that matter only if a variable turns out to be unknown.
    pub remarks: Vec<Diagnostic>,
    /// The real build may have objects that this one lacks, such as those of a remote base.
    pub is_partial: bool,
    /// It is a component on its own, without the objects that it is meant to change.
    pub is_component: bool,
    /// The warning if it reaches a part of its artifact that is not at hand.
    pub unseen: Option<Diagnostic>,
    /// The content of its `configurations` files, and of those below it.
    pub configurations: Vec<Node>,
    /// It is partial because something is wrong.
    pub is_damaged: bool,
    /// How often it has applied a component.
    pub components: usize,
    /// The limit that it is past.
    pub excess: Option<Diagnostic>,
}

impl<'t> Build<'t> {
    pub fn extend(&mut self, other: &Self) {
        self.resources.extend_from_slice(&other.resources);
        self.reads.extend(&other.reads);
        self.diagnostics.extend_from_slice(&other.diagnostics);
        self.remarks.extend_from_slice(&other.remarks);
        self.add_configurations(&other.configurations);
        self.unseen = self.unseen.take().or_else(|| other.unseen.clone());
        self.is_partial |= other.is_partial;
        self.is_damaged |= other.is_damaged;
        self.excess = self.excess.take().or_else(|| other.excess.clone());
    }

    /// Each of its messages once.
    pub fn tidy(&mut self) {
        tidy(&mut self.diagnostics);
        tidy(&mut self.remarks);
    }

    pub fn add_configurations(&mut self, documents: &[Node]) {
        for new in documents {
            if !self.configurations.iter().any(|old| old.equals(new)) {
                self.configurations.push(new.clone());
            }
        }
    }

    /// Whether an entry that is not read may hold objects, or whatever lists a component.
    pub fn may_lack_objects(&self) -> bool {
        self.is_partial || self.is_component
    }

    /// Takes a patch, or its target, that found no object as a sign of one that is not seen.
    pub fn note_patched(&mut self, patch: &Node) {
        let Some(target) = PatchTarget::read(patch).ok().filter(|_| self.is_partial) else {
            return;
        };
        let how = "is patched here, but comes from outside this repository";
        let kinds = ObjectKind::IMAGE.into_iter().filter(|kind| target.asks_for(*kind));
        self.resources.extend(kinds.map(|kind| traces::patched(kind, patch, how)));
    }

    /// What an entry holds: inline, in a file, or in the files of a folder.
    pub fn documents(
        &mut self,
        files: &Files<'t>,
        folder: &str,
        entry: &Node,
    ) -> Result<Vec<Node>, Diagnostic> {
        let (text, mut documents) = (entry.text().unwrap_or_default(), Vec::new());
        match path::join(folder, text) {
            _ if text.contains(['\n', '{']) => {
                documents = yaml::parse_inner(entry).map_err(|error| {
                    Problem::new(format!("not valid YAML: {}", error.message), "correct the syntax")
                        .at(Code::FailedPatch, &entry.place())
                })?;
            }
            Some(inner) if files.is_folder(&inner) => {
                for file in files.yaml_in(&inner).into_values() {
                    self.reads.insert(file);
                    documents.extend(files.open(file)?);
                }
                // Only a plain list of the folder's own files adds nothing to them.
                documents.retain(|root| !lists_own_files(root));
            }
            _ => documents = files.open(self.file(files, folder, entry)?)?,
        }
        Ok(documents.iter().filter(|root| !root.is_null()).map(|root| Node::clone(root)).collect())
    }

    pub fn add_file(&mut self, files: &Files<'t>, file: &'t str) {
        self.resources.extend_from_slice(&files.resources(file));
        self.reads.insert(file);
    }

    /// The file that an entry of the kustomization in `folder` names. Its absence is reported.
    pub fn file(
        &mut self,
        files: &Files<'t>,
        folder: &str,
        entry: &Node,
    ) -> Result<&'t str, Diagnostic> {
        let path = path::join(folder, entry.text().unwrap_or_default());
        let file = path.as_ref().and_then(|path| files.file(path));
        self.reads.extend(file);
        if let Some(warning) = path.as_ref().and_then(|path| files.overwriter_of(path)) {
            return Err(self.lack(warning));
        }
        file.ok_or_else(|| self.miss(files, entry, path.as_deref()))
    }

    /// Reports an entry that leads nowhere. `path` is `None` if it leaves the repository.
    pub fn miss(&mut self, files: &Files<'_>, entry: &Node, path: Option<&str>) -> Diagnostic {
        let text = entry.text().unwrap_or_default();
        let problem = match path {
            // Its address may hold a token, so it is not repeated.
            _ if super::is_remote(text) => Problem::new(
                "this entry is skipped, because remote files are never fetched",
                "keep the file in this repository",
            ),
            Some(path) if files.tree.file(path).is_some() => Problem::new(
                format!("`{text}` is skipped, because the source leaves `{path}` out"),
                "remove the entry, or correct the rule that ignores the file",
            ),
            Some(path) if files.tree.is_behind_link(path) => Problem::new(
                format!("`{text}` is skipped, because it leads through a symbolic link"),
                "name the file or folder itself",
            ),
            Some(path) => Problem::new(
                format!("`{text}` is skipped, because `{path}` does not exist"),
                "correct or remove the entry; submodules are not followed",
            ),
            None => Problem::new(
                format!("`{text}` is skipped, because it leads out of the repository"),
                "write a relative path that stays inside",
            ),
        };
        self.damage(problem.at(Code::MissingEntry, &entry.place()))
    }

    /// Notes that it needs files that are not at hand.
    pub fn lack(&mut self, warning: &Diagnostic) -> Diagnostic {
        self.is_partial = true;
        self.unseen.get_or_insert_with(|| warning.clone());
        warning.clone()
    }

    pub fn damage(&mut self, warning: Diagnostic) -> Diagnostic {
        (self.is_partial, self.is_damaged) = (true, true);
        self.diagnostics.push(warning.clone());
        warning
    }

    pub fn positions(&self, test: impl Fn(&Resource) -> bool) -> Vec<usize> {
        (0..self.resources.len()).filter(|&index| test(&self.resources[index])).collect()
    }

    pub fn mark_unknown(&mut self, positions: &[usize], fault: &Diagnostic) {
        positions.iter().for_each(|&index| self.resources[index].mark_unknown(fault));
    }

    pub fn spoil_all(&mut self, fault: &Diagnostic) {
        self.resources.iter_mut().for_each(|resource| resource.mark_unknown(fault));
    }

    /// Sets the namespace, name affixes, labels and annotations.
    pub fn rename_and_label(&mut self, overlay: &Overlay) {
        let pairs = overlay.list("labels").filter_map(|entry| entry.get("pairs"));
        let labels: Vec<_> = pairs.chain(overlay.get("commonLabels")).collect();
        for resource in &mut self.resources {
            if overlay.namespace.is_some() {
                resource.remember_id();
            }
            match &overlay.namespace {
                Some(new) if resource.is(ObjectKind::Namespace) => {
                    resource.set(&["metadata", "name"], new.clone())
                }
                Some(new) if target::is_namespaced(resource) => {
                    resource.set(&["metadata", "namespace"], new.clone());
                }
                _ => {}
            }
            let keeps_name = resource.id().name.is_empty()
                || ["Namespace", "CustomResourceDefinition", "APIService"]
                    .contains(&resource.kind_name());
            for (affix, leads) in [(&overlay.prefix, true), (&overlay.suffix, false)] {
                let Some(affix) = affix.as_ref().filter(|_| !keeps_name) else { continue };
                resource.remember_id();
                let (text, old) = (affix.text().unwrap_or_default(), &resource.id().name);
                let new = if leads { format!("{text}{old}") } else { format!("{old}{text}") };
                resource.set(&["metadata", "name"], affix.string(new));
            }
            labels.iter().for_each(|pairs| resource.add_metadata("labels", pairs));
            overlay
                .get("commonAnnotations")
                .inspect(|all| resource.add_metadata("annotations", all));
        }
    }
}

fn lists_own_files(root: &Node) -> bool {
    let is_plain =
        |(key, _): &(&Node, &Node)| matches!(key.text(), Some("apiVersion" | "kind" | "resources"));
    let is_own = |entry: &Node| {
        entry.text().is_some_and(|text| !text.contains([':']) && !text.contains(".."))
    };
    root.get("resources").is_some()
        && root.entries().iter().all(is_plain)
        && root.items_at("resources").all(is_own)
}
