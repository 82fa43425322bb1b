//! Builds a folder as kustomize would, in this process, for the kinds that bear on an update.
//!
//! Where kustomize would stop, a build goes on: it skips a missing entry with a warning, and spoils
//! the objects that a broken file or patch leaves in doubt.

mod artifact;
pub mod build;
mod configurations;
mod field_path;
pub mod files;
mod generator;
mod ignore;
mod json_patch;
mod keys;
mod limits;
mod merge;
pub mod overlay;
mod patch;
mod plugins;
mod referenced;
pub mod replacements;
mod resource;
mod target;
#[cfg(test)]
mod tests;
pub mod traces;
mod unread;

use std::collections::HashMap;
use std::rc::Rc;

pub use artifact::{Artifact, ArtifactCopy};
pub use build::Build;
pub use files::{Files, implied};
pub use ignore::{SourceIgnore, files as ignore_files, glob};
pub use keys::unknown_key;
pub use limits::past_limit;
pub use overlay::Overlay;
pub use referenced::referenced_files;

pub use resource::{Resource, STEERING};

use super::envsubst::{left_in, unknown_variable};
use crate::domain::types::budget::{Budget, WorkKind};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

const MAX_DEPTH: usize = 64;
const STEPS_PER_FOLDER: usize = 4;
const COPIES_PER_STEP: usize = 16;
/// How many objects a patch or replacement can pass over for the price of one that is built.
const GLANCES_PER_STEP: usize = 32;

/// A build holds its artifact, so that no other gets the same address.
type Built<'t> = (Rc<Artifact>, Rc<Build<'t>>);

pub struct KustomizeBuilder<'t> {
    pub files: Files<'t>,
    /// By artifact and folder.
    built: HashMap<(*const Artifact, String), Built<'t>>,
    /// The folders being built, outermost first.
    open: Vec<String>,
    /// The folders that lay too deep. Built alone, they would lack the patches of those above.
    cut_off: HashMap<String, Diagnostic>,
    /// What the first builds are of. `None` once a result has depended on [`Self::open`]: at a
    /// cycle, a cut, or a component that is built alone.
    unfiltered: Option<Rc<Artifact>>,
    budget: Budget,
}

impl<'t> KustomizeBuilder<'t> {
    pub fn new(files: Files<'t>, budget: &Budget) -> Self {
        let (built, open, cut_off) = Default::default();
        let unfiltered = Some(Rc::clone(&files.artifact)).filter(|first| first.is_unfiltered());
        Self { files, built, open, cut_off, unfiltered, budget: budget.clone() }
    }

    /// Makes the paths of the next builds those of an artifact. All that leave nothing out share
    /// their builds.
    pub fn on(&mut self, artifact: &Rc<Artifact>) -> &mut Self {
        let same = self.unfiltered.as_ref().filter(|_| artifact.is_unfiltered());
        self.files.artifact = Rc::clone(same.unwrap_or(artifact));
        self
    }

    /// The kustomization of the folder being built, or else that folder.
    fn place(files: &Files<'_>, open: &[String]) -> Location {
        let folder = open.last().map_or(path::ROOT, String::as_str);
        let file = files.overlay(folder).map_or(folder, |(file, _)| file);
        Location::new(&files.shown(file), 1)
    }

    fn spend(&mut self, steps: usize) -> bool {
        let steps = steps.saturating_mul(1 + self.files.artifact.size() / COPIES_PER_STEP);
        self.budget.spend(WorkKind::Object, steps, || Self::place(&self.files, &self.open))
    }

    fn limit(&self, build: &mut Build<'t>) {
        build.keep_within_limits(|| Self::place(&self.files, &self.open));
    }

    pub fn build(&mut self, folder: &str) -> Rc<Build<'t>> {
        let layer = self.layer(folder);
        self.finished(layer)
    }

    /// A folder as the overlays above it see it.
    fn layer(&mut self, folder: &str) -> Rc<Build<'t>> {
        let key = (Rc::as_ptr(&self.files.artifact), folder.to_owned());
        if let Some((_, built)) = self.built.get(&key) {
            return Rc::clone(built);
        }
        let mut build = Build::default();
        self.run(&mut build, folder, None);
        let artifact = Rc::clone(&self.files.artifact);
        Rc::clone(&self.built.entry(key).or_insert((artifact, Rc::new(build))).1)
    }

    fn finished(&self, mut build: Rc<Build<'t>>) -> Rc<Build<'t>> {
        let is_left_out =
            |resource: &Resource| resource.is_local() || !self.files.wants(resource.node());
        if !build.configurations.is_empty() || build.resources.iter().any(is_left_out) {
            let build = Rc::make_mut(&mut build);
            configurations::follow_renames(build);
            build.resources.retain(|resource| !is_left_out(resource));
        }
        build
    }

    /// Builds a folder for a Flux Kustomization.
    pub fn build_under(&mut self, folder: &str, flux: &Overlay) -> Rc<Build<'t>> {
        if flux.changes_nothing() {
            return self.build(folder);
        }
        let mut build = Build::default();
        self.run(&mut build, folder, Some(flux));
        self.finished(Rc::new(build))
    }

    /// Adds a folder to `build`, and applies its kustomization to all that `build` then holds.
    fn run(&mut self, build: &mut Build<'t>, folder: &str, flux: Option<&Overlay>) {
        if !self.spend(STEPS_PER_FOLDER + build.resources.len()) {
            return;
        }
        self.open.push(folder.to_owned());
        let own = match self.files.overlay(folder) {
            Some((file, overlay)) => {
                build.reads.extend([file].into_iter().chain(self.files.tree.file(file)));
                overlay
            }
            None => {
                self.scan(build, folder);
                Rc::default()
            }
        };
        build.is_component |=
            self.open.len() == 1 && own.get("kind").and_then(Node::text) == Some("Component");
        self.unfiltered.take_if(|_| build.is_component);
        let joined = flux.map(|flux| Overlay::clone(&own).under(flux));
        self.apply(build, folder, joined.as_ref().unwrap_or(&own));
        // A kustomization that is not at hand could change anything in its folder.
        let path = path::join(folder, path::KUSTOMIZATIONS[0]).unwrap_or_default();
        if let Some(warning) = self.files.overwriter_of(&path) {
            let warning = build.lack(warning);
            build.spoil_all(&warning);
        }
        build.tidy();
        self.cut_off.get(folder).inspect(|warning| build.spoil_all(warning));
        self.limit(build);
        self.open.pop();
    }

    fn apply(&mut self, build: &mut Build<'t>, folder: &str, overlay: &Overlay) {
        for entry in &overlay.resources {
            match self.locate(build, folder, entry) {
                Some(Listed::File(file)) => self.add_file(build, file),
                Some(Listed::Folder(inner)) => self.include(build, &inner),
                None => {}
            }
        }
        let unknown = plugins::unknown(overlay);
        build.is_partial |= unknown.is_some();
        generator::generate(build, &self.files, folder, overlay);
        for entry in ["helmCharts", "generators"].into_iter().flat_map(|key| overlay.list(key)) {
            build.is_partial = true;
            build.resources.extend(traces::inside(entry, false));
        }
        configurations::read(build, &self.files, folder, overlay);
        for entry in &overlay.components {
            match self.locate(build, folder, entry) {
                Some(Listed::File(file)) => self.add_file(build, file),
                Some(Listed::Folder(inner)) => self.add_component(build, &inner),
                None => self.doubt_component(build, folder, entry),
            }
        }
        let changes = overlay.patches.len()
            + overlay.late_patches.len()
            + overlay.list("replacements").count();
        if !self.spend(changes.saturating_mul(1 + build.resources.len() / GLANCES_PER_STEP)) {
            return;
        }
        overlay.patches.iter().for_each(|patch| patch.apply(build, &self.files, folder));
        build.rename_and_label(overlay);
        configurations::apply(build, overlay);
        overlay.late_patches.iter().for_each(|patch| patch.apply(build, &self.files, folder));
        replacements::apply(build, &self.files, folder, overlay);
        plugins::check(build, &self.files, folder, overlay);
        unknown.inspect(|warning| build.spoil_all(warning));
        if let Some(error) = &overlay.fault {
            build.spoil_all(error);
            build.damage(Diagnostic { code: Code::MissingEntry, ..error.clone() });
        }
    }

    /// A component that cannot be read could patch anything.
    fn doubt_component(&self, build: &mut Build<'t>, folder: &str, entry: &Node) {
        let Some(text) = entry.text().filter(|text| !text.is_empty() && !entry.is_null()) else {
            return;
        };
        let path = path::join(folder, text);
        let unseen = path.as_ref().and_then(|path| self.files.artifact.unseen_in(path));
        let warning = match (left_in(text), unseen) {
            (Some(name), _) => unknown_variable("components", name, "Git gives it no value")
                .at(Code::UnknownVariable, &entry.place()),
            (None, Some(warning)) => warning.clone(),
            (None, None) => Problem::new(
                "this component is not read, so the values that it could change stay",
                "keep it in this repository, and name it by its own path",
            )
            .at(Code::UnsupportedTransformer, &entry.place()),
        };
        build.spoil_all(&warning);
    }

    fn add_file(&self, build: &mut Build<'t>, file: &'t str) {
        let is_again = build.reads.contains(file);
        if !is_again || build.excess.is_none() {
            build.add_file(&self.files, file);
            self.limit_count(build);
        }
    }

    /// Cheap enough for every entry.
    fn limit_count(&self, build: &mut Build<'t>) {
        if build.excess.is_none() && build.resources.len() > limits::MAX_WEIGHT {
            self.limit(build);
        }
    }

    /// Past a limit each component still gets one turn, or its objects would seem to be free.
    fn add_component(&mut self, build: &mut Build<'t>, folder: &str) {
        let own = self.files.overlay(folder);
        if build.excess.is_none() || own.is_none_or(|(file, _)| !build.reads.contains(file)) {
            build.components += 1;
            self.run(build, folder, None);
        }
    }

    fn include(&mut self, build: &mut Build<'t>, folder: &str) {
        let inner = self.layer(folder);
        let is_needless = build.excess.is_some() && inner.reads.is_subset(&build.reads);
        if !is_needless && self.spend(inner.resources.len()) {
            build.extend(&inner);
            self.limit_count(build);
        }
    }

    /// Without a kustomization, Flux takes every manifest, and builds each folder that has one.
    fn scan(&mut self, build: &mut Build<'t>, folder: &str) {
        let (listing, mut last) = (self.files.yaml_in(folder), None);
        self.files.artifact.unseen_in(folder).inspect(|warning| drop(build.lack(warning)));
        for (path, file) in &listing {
            if last.is_some_and(|inner| path::is_within(path, inner)) {
                continue;
            }
            let inside = path::ancestors(path).take_while(|above| *above != folder);
            last = inside.filter(|above| self.files.overlay(above).is_some()).last();
            let known = build.resources.len();
            match last {
                Some(inner) if self.open.iter().any(|open| open == inner) => self.unfiltered = None,
                Some(inner) => self.include(build, inner),
                None if path.ends_with(".yaml") || path.ends_with(".yml") => {
                    build.add_file(&self.files, file)
                }
                None => build.diagnostics.extend(passed_over(&self.files.resources(file))),
            }
            if let Some(warning) = self.files.overwriter_of(path) {
                build.resources[known..]
                    .iter_mut()
                    .for_each(|resource| resource.mark_unknown(warning));
            }
        }
    }

    /// `None` comes with a diagnostic.
    fn locate(&mut self, build: &mut Build<'t>, folder: &str, entry: &Node) -> Option<Listed<'t>> {
        let text = entry.text().filter(|text| !text.is_empty() && !entry.is_null())?;
        let path = path::join(folder, text);
        match path.filter(|path| self.files.is_folder(path) || self.files.file(path).is_some()) {
            Some(inner) if self.open.contains(&inner) || self.open.len() >= MAX_DEPTH => {
                let (why, remedy) = match self.open.contains(&inner) {
                    true => (
                        format!("`{}` includes itself through it", self.files.shown(&inner)),
                        "remove one entry of the cycle",
                    ),
                    false => (format!("overlays nest more than {MAX_DEPTH} deep"), "flatten them"),
                };
                let problem = Problem::new(format!("`{text}` is skipped, because {why}"), remedy);
                let warning = build.damage(problem.at(Code::Cycle, &entry.place()));
                self.unfiltered = None;
                if !self.open.contains(&inner) {
                    self.cut_off.insert(inner, warning);
                }
                None
            }
            Some(inner) if self.files.is_folder(&inner) => Some(Listed::Folder(inner)),
            None if is_remote(text) => {
                // Its address may hold a token, so it is not repeated.
                let problem = Problem::new(
                    "this remote base is not fetched",
                    "if it defines or patches image objects, keep those in this repository",
                );
                build.diagnostics.push(problem.at(Code::RemoteBase, &entry.place()));
                build.is_partial = true;
                None
            }
            _ => build.file(&self.files, folder, entry).ok().map(Listed::File),
        }
    }
}

enum Listed<'t> {
    File(&'t str),
    Folder(String),
}

/// For the objects of a file whose ending has capitals.
fn passed_over(resources: &[Resource]) -> Option<Diagnostic> {
    let first =
        resources.iter().find(|resource| resource.is_image_object() && !resource.is_guess)?;
    let cause = format!("{} is not applied: Flux takes only `.yaml` and `.yml`", first.title());
    let problem = Problem::new(cause, "write the file's ending in small letters")
        .naming_policies(first.policy_name());
    Some(problem.at(Code::NotApplied, &first.place()))
}

fn is_remote(entry: &str) -> bool {
    let host = entry.split_once('/').map_or("", |(first, _)| first);
    let is_host = [".com", ".org", ".io"].iter().any(|ending| host.ends_with(ending));
    is_host || host.contains([':', '@']) || entry.contains("?ref=")
}
