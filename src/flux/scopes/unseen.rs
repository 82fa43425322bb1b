//! Builds that cannot be followed, but may apply files of a repository at hand in a changed form. A
//! folder that no cluster reaches is followed as it stands, unless one of these could change it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::roots::{path_of, source_of};
use super::round::Walk;
use super::units::Unit;
use crate::diagnostic::{Code, Diagnostic, Place, Problem};
use crate::flux::kind::Kind;
use crate::flux::kustomize::{Artifact, Build, Builder, Overlay, Resource, STEERING};
use crate::tree::{Tree, path};

pub struct Unseen<'t> {
    repository: usize,
    reach: Reach<'t>,
    warning: Diagnostic,
}

enum Reach<'t> {
    /// Kustomizations that are not at hand stand beside these files, and may list any.
    Files(BTreeSet<&'t str>),
    /// A Flux Kustomization on an artifact whose root may be any folder.
    Patches(Box<Resource>),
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

    pub fn is_same(&self, warning: &Diagnostic) -> bool {
        self.warning == *warning
    }

    pub fn doubt(&self, unit: &Unit<'t>, walk: &mut Walk<'t>, builder: &mut Builder<'t>) {
        let matters = |one: &Resource| one.is_image_object() || one.is(Kind::Kustomization);
        if unit.repository != self.repository || !unit.build.resources.iter().any(matters) {
            return;
        }
        let changed = match &self.reach {
            Reach::Files(files) if files.contains(unit.witness) => None,
            Reach::Files(_) => return,
            Reach::Patches(kustomization) => {
                let is_own = |one: &Resource| one.place() == kustomization.place();
                if walk.objects.iter().any(|applied| is_own(&applied.resource)) {
                    return;
                }
                let roots = path::ancestors(unit.folder).chain([unit.folder, path::ROOT]);
                let wanted = path_of(kustomization).unwrap_or_default();
                let fits =
                    |root: &&str| wanted == path::ROOT || root.ends_with(&format!("/{wanted}"));
                let changed: Vec<_> = roots
                    .filter(fits)
                    .take(if kustomization.node().at("spec.components").is_some() {
                        usize::MAX
                    } else {
                        1
                    })
                    .flat_map(|root| {
                        changed_by(kustomization, builder.on(&Rc::default()), root, unit.folder)
                    })
                    .collect();
                Some(changed).filter(|all| all.iter().all(Resource::is_image_object))
            }
        };
        let places: Option<BTreeSet<Place>> =
            changed.map(|all| all.iter().map(Resource::place).collect());
        for applied in walk.objects.iter_mut().filter(|it| it.resource.is_image_object()) {
            if places.as_ref().is_none_or(|places| places.contains(&applied.resource.place())) {
                applied.resource.spoil(&self.warning);
            }
        }
    }
}

pub fn warning(kustomization: &Resource) -> Diagnostic {
    let cause = format!(
        "{} changes image objects, if its {} is made from this repository, so their values stay",
        kustomization.title(),
        source_of(kustomization).0
    );
    Problem::new(cause, "move the change into a kustomization beside them")
        .at(Code::UnsupportedTransformer, &kustomization.place())
}

/// The objects of `folder` that a Kustomization would change, if its path were `root`.
fn changed_by(
    kustomization: &Resource,
    builder: &mut Builder<'_>,
    root: &str,
    folder: &str,
) -> Vec<Resource> {
    let Some(spec) = kustomization.node().get("spec") else { return Vec::new() };
    let mut overlay = Overlay::of_flux(spec);
    let up = "../".repeat(path::ancestors(folder).count() + usize::from(folder != path::ROOT));
    let located = overlay.components.iter().map(|entry| {
        let found = path::join(root, entry.text()?).filter(|it| builder.files.is_folder(it))?;
        Some(entry.string(format!("{up}{found}")))
    });
    // With a component that is not there, this is not its root.
    let Some(components) = located.collect() else { return Vec::new() };
    overlay.components = components;
    changes(builder, folder, &overlay)
}

/// The objects that an overlay's patches and components change in a way that matters, as they
/// would be without them.
pub fn changes(builder: &mut Builder<'_>, folder: &str, overlay: &Overlay) -> Vec<Resource> {
    let plain = builder.build_under(folder, &overlay.without_changes());
    let changed: Rc<Build<'_>> = builder.build_under(folder, overlay);
    let by_place: std::collections::BTreeMap<_, _> =
        changed.resources.iter().map(|one| ((one.place(), one.id()), one)).collect();
    let is_changed = |old: &&Resource| {
        let new = by_place
            .get(&(old.place(), old.id()))
            .filter(|new| new.faults.len() <= old.faults.len());
        let differs = |new: &Resource, part| match (old.node().at(part), new.node().at(part)) {
            (Some(old), Some(new)) => !old.equals(new),
            (old, new) => old.is_some() != new.is_some(),
        };
        match old.kind() {
            Some(Kind::Kustomization) => {
                new.is_none_or(|new| STEERING.iter().any(|part| differs(new, part)))
            }
            _ => old.is_image_object() && new.is_none_or(|new| !new.node().equals(old.node())),
        }
    };
    plain.resources.iter().filter(is_changed).cloned().collect()
}
