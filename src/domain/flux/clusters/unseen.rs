//! Builds that cannot be followed, but may apply files of a repository at hand in a changed form. A
//! folder that no cluster reaches is followed as it stands, unless one of these could change it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::roots::{path_of, source_of};
use super::round::{Applied, Walk};
use super::units::Unit;
use crate::domain::flux::envsubst::left_in;
use crate::domain::flux::kind::ObjectKind;
use crate::domain::flux::kustomize::{
    Artifact, Build, KustomizeBuilder, Overlay, Resource, STEERING, traces,
};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{Tree, path};

pub struct Unseen<'t> {
    repository: usize,
    reach: Reach<'t>,
    warning: Diagnostic,
}

enum Reach<'t> {
    /// Kustomizations that are not at hand stand beside these files, and may list any.
    Files(BTreeSet<&'t str>),
    /// A Flux Kustomization whose path, or the root of whose artifact, may be any folder.
    Patches(Box<Resource>),
    /// The stand-in for the object of a patch whose build is not all at hand.
    Target(Box<Resource>),
}

impl<'t> Unseen<'t> {
    pub fn beside(
        repository: usize,
        artifact: &Artifact,
        tree: &'t Tree,
        warning: &Diagnostic,
    ) -> Self {
        let files = artifact.yaml_in(tree, path::ROOT).into_values().collect();
        Self { repository, reach: Reach::Files(files), warning: warning.clone() }
    }

    /// `None` if it would change nothing.
    pub fn under(repository: usize, kustomization: &Resource) -> Option<Self> {
        let spec = kustomization.node().get("spec")?;
        let (reach, warning) =
            (Reach::Patches(kustomization.clone().into()), warning(kustomization));
        Overlay::of_flux(spec).has_changes().then_some(Self { repository, reach, warning })
    }

    /// The patches of a unit that find no object.
    pub fn in_unit(unit: &Unit<'_>) -> impl Iterator<Item = Self> {
        let all = unit.build.resources.iter();
        all.filter(|resource| resource.is_guess && resource.node().get("target").is_some()).map(|stand_in| {
            let cause = format!(
                "what this patch is applied to cannot be seen. It may be an {} of this repository, so the values of those that it fits stay",
                stand_in.kind_name()
            );
            let problem = Problem::new(cause, "list the patched object's folder by its path here");
            let warning = problem.at(Code::UnsupportedTransformer, &stand_in.place());
            Self { repository: unit.repository, reach: Reach::Target(stand_in.clone().into()), warning }
        })
    }

    pub fn is_same(&self, warning: &Diagnostic) -> bool {
        self.warning == *warning
    }

    /// The objects of a unit that it could change, unless the unit is beyond its reach.
    fn changed(
        &self,
        unit: &Unit<'t>,
        builder: &mut KustomizeBuilder<'t>,
    ) -> Option<Vec<Resource>> {
        let all = &unit.build.resources;
        let matters = |resource: &Resource| {
            resource.is_image_object() || resource.is(ObjectKind::Kustomization)
        };
        if unit.repository != self.repository || !all.iter().any(matters) {
            return None;
        }
        let changed: Vec<_> = match &self.reach {
            Reach::Files(files) => files.contains(unit.witness).then(|| all.clone())?,
            // What the unit takes from another folder has an overlay that is known.
            Reach::Target(stand_in) => {
                let is_own =
                    |resource: &&Resource| path::is_within(&resource.place().file, unit.folder);
                let named = all.iter().filter(|resource| !resource.is_guess).filter(is_own);
                named.filter(|resource| traces::is_aimed_at(stand_in, resource)).cloned().collect()
            }
            Reach::Patches(kustomization) => {
                let roots = path::ancestors(unit.folder).chain([unit.folder, path::ROOT]);
                let wanted = path_of(kustomization).filter(|folder| left_in(folder).is_none());
                let wanted =
                    wanted.filter(|folder| folder != path::ROOT).map(|folder| format!("/{folder}"));
                let fitting = roots
                    .filter(|root| wanted.as_ref().is_none_or(|ending| root.ends_with(ending)));
                let has_components = kustomization.node().at("spec.components").is_some();
                let tried = fitting.take(if has_components { usize::MAX } else { 1 });
                let builder = builder.on(&Rc::default());
                tried
                    .flat_map(|root| changed_by(kustomization, builder, root, unit.folder))
                    .collect()
            }
        };
        Some(changed).filter(|all| !all.is_empty())
    }

    /// Whether it stands in this walk.
    fn is_in(&self, walk: &Walk<'t>) -> bool {
        let (Reach::Patches(own) | Reach::Target(own)) = &self.reach else { return false };
        let namesakes = own.kind().map(|kind| walk.objects.named(kind, own.id()));
        namesakes.into_iter().flatten().any(|namesake| namesake.place() == own.place())
    }

    /// `walk` starts from `unit`, which no cluster is known to reach.
    pub fn doubt(&self, unit: &Unit<'t>, walk: &mut Walk<'t>, builder: &mut KustomizeBuilder<'t>) {
        let Some(changed) = self.changed(unit, builder).filter(|_| !self.is_in(walk)) else {
            return;
        };
        let is_all = changed.iter().any(|resource| resource.is(ObjectKind::Kustomization));
        let places: BTreeSet<_> = changed.iter().map(Resource::place).collect();
        for applied in walk.objects.iter_mut().filter(|applied| applied.resource.is_image_object())
        {
            if is_all || places.contains(&applied.resource.place()) {
                applied.resource.mark_unknown(&self.warning);
            }
        }
    }

    /// `walk` is the cluster that it stands in, and another cluster reaches `unit`. Both may get the
    /// unit then, so this one gets its objects as unknown, and the other keeps its own.
    pub fn share(&self, unit: &Unit<'t>, walk: &mut Walk<'t>, builder: &mut KustomizeBuilder<'t>) {
        let is_known = walk.reads.contains(&(unit.repository, unit.witness));
        let changed = (!is_known).then(|| self.changed(unit, builder)).flatten();
        if !changed.is_some_and(|all| all.iter().any(Resource::is_image_object)) {
            return;
        }
        walk.home_reads.entry(None).or_default().extend(&unit.build.reads);
        for mut resource in
            unit.build.resources.iter().filter(|resource| resource.is_image_object()).cloned()
        {
            if resource
                .kind()
                .is_some_and(|kind| walk.objects.named(kind, resource.id()).is_empty())
            {
                resource.mark_unknown(&self.warning);
                let (repository, (reason, remote, owner)) = (unit.repository, Default::default());
                walk.objects.push(Applied { resource, repository, reason, remote, owner });
            }
        }
    }
}

pub fn warning(kustomization: &Resource) -> Diagnostic {
    let condition = match source_of(kustomization).0 {
        "GitRepository" => "unknown path leads to them".to_owned(),
        kind => format!("{kind} is made from this repository"),
    };
    let title = kustomization.title();
    let cause = format!("{title} changes image objects, if its {condition}, so their values stay");
    Problem::new(cause, "move the change into a kustomization beside them")
        .at(Code::UnsupportedTransformer, &kustomization.place())
}

/// The objects of `folder` that a Kustomization would change, if its path were `root`.
fn changed_by(
    kustomization: &Resource,
    builder: &mut KustomizeBuilder<'_>,
    root: &str,
    folder: &str,
) -> Vec<Resource> {
    let Some(spec) = kustomization.node().get("spec") else { return Vec::new() };
    let mut overlay = Overlay::of_flux(spec);
    let up = "../".repeat(path::ancestors(folder).count() + usize::from(folder != path::ROOT));
    let located = overlay.components.iter().map(|entry| {
        let found =
            path::join(root, entry.text()?).filter(|folder| builder.files.is_folder(folder))?;
        Some(entry.string(format!("{up}{found}")))
    });
    // With a component that is not there, this is not its root.
    let Some(components) = located.collect() else { return Vec::new() };
    overlay.components = components;
    changes(builder, folder, &overlay)
}

/// The objects that an overlay's patches and components change in a way that matters, as they
/// would be without them.
pub fn changes(
    builder: &mut KustomizeBuilder<'_>,
    folder: &str,
    overlay: &Overlay,
) -> Vec<Resource> {
    let plain = builder.build_under(folder, &overlay.without_changes());
    let changed: Rc<Build<'_>> = builder.build_under(folder, overlay);
    let by_place: std::collections::BTreeMap<_, _> = changed
        .resources
        .iter()
        .map(|resource| ((resource.place(), resource.id()), resource))
        .collect();
    let is_changed = |old: &&Resource| {
        let new = by_place
            .get(&(old.place(), old.id()))
            .filter(|new| new.faults.len() <= old.faults.len());
        let differs = |new: &Resource, part| match (old.node().at(part), new.node().at(part)) {
            (Some(old), Some(new)) => !old.equals(new),
            (old, new) => old.is_some() != new.is_some(),
        };
        match old.kind() {
            Some(ObjectKind::Kustomization) => {
                new.is_none_or(|new| STEERING.iter().any(|part| differs(new, part)))
            }
            _ => old.is_image_object() && new.is_none_or(|new| !new.node().equals(old.node())),
        }
    };
    plain.resources.iter().filter(is_changed).cloned().collect()
}
