//! Applies one entry of `patches`, `patchesStrategicMerge` or `patchesJson6902` to a build.

use std::rc::Rc;

use super::build::Build;
use super::files::{Files, unpacked};
use super::resource::Resource;
use super::target::PatchTarget;
use super::{json_patch, merge, target, unread};
use crate::domain::flux::envsubst::{left_in, unknown_variable};
use crate::domain::flux::kind::{Name, ObjectKind, group_and_version};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::path;
use crate::domain::yaml;
use crate::domain::yaml::{Node, mentions};
use crate::go::spelling::nearest;

/// The list that a patch stands in.
#[derive(Clone, Copy, PartialEq)]
pub enum PatchList {
    StrategicMerge,
    Patches,
    Json6902,
}

#[derive(Clone)]
pub struct Patch {
    entry: Node,
    field: PatchList,
    /// It stands in a Flux Kustomization.
    of_flux: bool,
}

impl Patch {
    pub fn read(entry: &Node, field: PatchList, of_flux: bool) -> Self {
        Self { entry: entry.clone(), field, of_flux }
    }

    /// The scalar that names its file.
    pub fn file(&self) -> Option<&Node> {
        let is_path = |text: &str| !text.contains(['\n', '{']);
        let bare = self.entry.text().is_some_and(is_path).then_some(&self.entry);
        bare.or_else(|| self.entry.get("path")).filter(|_| !self.of_flux)
    }

    pub fn has_target(&self) -> bool {
        self.entry.get("target").is_some()
    }

    pub fn is_at(&self, diagnostic: &Diagnostic) -> bool {
        let Location { file, line } = self.entry.place();
        (&diagnostic.file, diagnostic.line) == (&Some(file), Some(line))
    }

    /// `folder` holds the kustomization.
    pub fn apply<'t>(&self, build: &mut Build<'t>, files: &Files<'t>, folder: &str) {
        let file = self.file().map(|entry| build.file(files, folder, entry));
        let selected = match self.entry.get("target").map(PatchTarget::read).transpose() {
            Ok(target) => target.map(|target| build.positions(|r| target.selects(r))),
            Err(why) => {
                let problem =
                    Problem::new(format!("this patch's target is wrong: {why}"), "correct it");
                return build.spoil_all(&problem.at(Code::FailedPatch, &self.entry.place()));
            }
        };
        if selected.as_ref().is_some_and(Vec::is_empty) {
            self.doubt_target(build);
            self.entry.get("target").inspect(|target| build.note_patched(target));
        }
        let names_image_group = |file| {
            let group = format!("{}/v", ObjectKind::Policy.group());
            files.tree.searchable(file).is_some_and(|bytes| mentions(bytes, &group))
        };
        let documents = match (file, &selected) {
            (_, Some(selected)) if selected.is_empty() => return,
            (Some(Ok(file)), None) if !files.may_matter(file) && !names_image_group(file) => return,
            (Some(Ok(file)), _) => files.open(file),
            (Some(Err(missing)), _) => Err(missing),
            (None, _) => self.inline(),
        };
        match (documents, selected) {
            (Ok(documents), selected) => {
                let patches = documents.iter().filter(|root| !root.is_null());
                let patches: Vec<_> = patches.flat_map(|root| unpacked(root)).collect();
                if let (Some(selected), [_, second, ..]) = (&selected, &patches[..]) {
                    let problem = Problem::new(
                        "a patch with a `target` has a second document, so kustomize fails the build",
                        "give each document an entry of its own",
                    );
                    return build
                        .mark_unknown(selected, &problem.at(Code::FailedPatch, &second.place()));
                }
                for patch in patches {
                    match &selected {
                        Some(selected) => self.change(build, selected, patch),
                        None => self.change_named(build, files, patch),
                    }
                }
            }
            (Err(error), Some(selected)) => build.mark_unknown(&selected, &error),
            (Err(error), None) => self.spoil_named(build, files, folder, &error),
        }
        let deleted = build.resources.extract_if(.., |resource| resource.node().is_null());
        build.remarks.extend(deleted.flat_map(|resource| resource.faults));
    }

    /// A target that selects nothing as it stands may wait for a variable of the parent Kustomization.
    fn doubt_target(&self, build: &mut Build<'_>) {
        let Some(target) = self.entry.get("target").filter(|_| self.of_flux) else { return };
        let open: Vec<_> = target
            .entries()
            .into_iter()
            .filter_map(|(key, value)| Some((key.text()?, left_in(value.text()?)?)))
            .collect();
        let known = open.iter().fold(target.clone(), |known, (key, _)| known.without(key));
        let (Some((key, name)), Ok(known)) = (open.first(), PatchTarget::read(&known)) else {
            return;
        };
        let named =
            Name { namespace: None, name: target.text_at("name").unwrap_or("${any}").to_owned() };
        let may_select = |r: &Resource| {
            known.selects(r)
                && (!named.has_variable() || r.every_id().any(|id| named.may_match(id)))
        };
        let problem = unknown_variable(&format!("target.{key}"), name, "Git gives it no value");
        build.mark_unknown(
            &build.positions(may_select),
            &problem.at(Code::UnknownVariable, &target.place()),
        );
    }

    fn inline(&self) -> Result<Vec<Rc<Node>>, Diagnostic> {
        // Older Flux Kustomizations hold their patches as data, not as text.
        let body = self.entry.get("patch").unwrap_or(&self.entry);
        if body.text().is_none() {
            return Ok(vec![body.clone().into()]);
        }
        yaml::parse_inner(body).map_err(|error| {
            let location = Location { line: error.line, ..body.place() };
            let cause = format!("this patch is not valid YAML: {}", error.message);
            Problem::new(cause, "correct the syntax").at(Code::FailedPatch, &location)
        })
    }

    /// A deleted object becomes null, so that the others keep their positions.
    fn change(&self, build: &mut Build<'_>, selected: &[usize], patch: &Node) {
        let is_as_written = self.field == PatchList::Patches && !self.has_target();
        let as_text = (!is_as_written).then(|| merge::with_metadata_as_text(patch));
        let patch = as_text.as_ref().unwrap_or(patch);
        let may_rename = match patch.is_map() {
            true => ["options.allowNameChange", "options.allowKindChange"]
                .iter()
                .any(|option| self.entry.is_true(option)),
            false => self.field != PatchList::Json6902,
        };
        for &index in selected {
            let resource = &mut build.resources[index];
            let patched = match patch.items() {
                _ if resource.is_guess || resource.node().is_null() => continue,
                Some(_) => json_patch::apply(resource.node(), patch),
                None if patch.is_map() => merge::apply(resource.node(), patch, &self.entry)
                    .map(|merged| merged.unwrap_or_else(|| patch.unquoted("null"))),
                None => Err((patch.place(), "it is neither a map nor a list".to_owned())),
            };
            if merge::drops_annotations(patch) {
                resource.forget_ids();
            } else if may_rename {
                resource.remember_id();
            }
            match patched {
                Ok(node) => resource.replace(node),
                Err((location, reason)) => {
                    let cause = format!("this patch fails on {}: {reason}", resource.title());
                    let problem = Problem::new(cause, "correct the patch, or narrow its `target`")
                        .naming_policies(resource.policy_name());
                    resource.mark_unknown(&problem.at(Code::FailedPatch, &location));
                }
            }
        }
    }

    fn change_named(&self, build: &mut Build<'_>, files: &Files<'_>, patch: &Node) {
        let is_named = patch.text_at("kind").is_some();
        // Any other kind of this group is a misspelling.
        let is_ours = group_and_version(patch).0 == ObjectKind::Policy.group();
        if is_named && !is_ours && !files.keeps(patch) {
            return;
        }
        let named = build.positions(|resource| target::names(patch, resource));
        if let [first, second, ..] = named[..] {
            let [first, second] = [first, second].map(|index| {
                let resource = &build.resources[index];
                format!("{} at {}", resource.title(), resource.place())
            });
            let problem = Problem::new(
                format!("this patch names both {first} and {second}, so kustomize fails the build"),
                "add a `target` that selects the objects meant",
            )
            .naming_policies(
                named.iter().take(2).filter_map(|&index| build.resources[index].policy_name()),
            );
            return build.mark_unknown(&named, &problem.at(Code::FailedPatch, &self.entry.place()));
        }
        if !named.is_empty() {
            return self.change(build, &named, patch);
        }
        let near = build.positions(|resource| target::nearly_names(patch, resource));
        let warning = self.unmatched(patch, near.first().map(|&index| &build.resources[index]));
        build.mark_unknown(&near, &warning);
        if is_named && build.may_lack_objects() && near.is_empty() {
            build.note_patched(patch);
        } else {
            build.diagnostics.push(warning);
        }
    }

    fn unmatched(&self, patch: &Node, near: Option<&Resource>) -> Diagnostic {
        let kind = patch.text_at("kind");
        let mut cause = match kind {
            Some(kind) => format!(
                "this patch has no `target`, and its build has no {kind} `{}` of `{}`",
                Name::at(patch, "metadata"),
                patch.text_at("apiVersion").unwrap_or_default()
            ),
            None => "this patch has no `target` and names no object".to_owned(),
        };
        if let Some(near) = near {
            let api = near.node().text_at("apiVersion").unwrap_or_default();
            cause += &format!(", only `{}` of `{api}` at {}", near.id(), near.place());
        }
        cause += match self.of_flux {
            true => {
                ": older Flux applies such a patch to every object, and newer Flux fails the build"
            }
            false => ", so kustomize fails the build",
        };
        let remedy = format!(
            "add `target: {{kind: {}}}` beside the patch, or give it the object's exact name and namespace",
            kind.unwrap_or("KIND")
        );
        let policy = (kind == Some(ObjectKind::Policy.name()))
            .then(|| Name::at(patch, "metadata").to_string());
        Problem::new(cause, remedy)
            .naming_policies(policy)
            .at(Code::UnmatchedPatch, &self.entry.place())
    }

    /// A patch without a target does not parse: spoils the objects that it seems to name.
    fn spoil_named(
        &self,
        build: &mut Build<'_>,
        files: &Files<'_>,
        folder: &str,
        error: &Diagnostic,
    ) {
        let file = self.file().and_then(Node::text);
        let guesses = match file.and_then(|file| path::join(folder, file)) {
            Some(file) if files.overwriter_of(&file).is_some() => return build.spoil_all(error),
            Some(file) if files.file(&file).is_none() => {
                // It was renamed, or its name is misspelt.
                let siblings = files.tree.yaml_in(path::parent(&file));
                let siblings = siblings.filter(|other| !build.reads.contains(other));
                nearest(&file, siblings)
                    .map(|meant| files.guesses(meant, error))
                    .unwrap_or_default()
            }
            Some(file) => {
                let file = files.file(&file).unwrap_or(&file);
                if files.tree.searchable(file).is_none() {
                    return build.spoil_all(error);
                }
                files.guesses(file, error)
            }
            None => {
                let body = self.entry.text_at("patch").or(self.entry.text()).unwrap_or_default();
                build.diagnostics.push(Diagnostic { code: Code::UnmatchedPatch, ..error.clone() });
                unread::objects(body.as_bytes(), &self.entry)
            }
        };
        let is_named = |r: &Resource| guesses.iter().any(|guess| target::nearly_names(guess, r));
        build.mark_unknown(&build.positions(is_named), error);
    }
}
