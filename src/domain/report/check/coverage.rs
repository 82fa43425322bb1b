//! Which of a repository's images are managed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::domain::catalog::finders::follow::{Reference, References};
use crate::domain::catalog::{Catalog, Inventory, Target};
use crate::domain::policy::RefPart;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Location;

const UNMARKED: &str = "it has no marker, and `follow` does not cover it";

#[derive(Serialize)]
pub struct Covered {
    pub file: String,
    pub line: usize,
    pub image: String,
    pub managed: bool,
    pub policy: Option<String>,
    /// Why it is not managed.
    pub reason: Option<String>,
}

/// One entry for each image or chart that is found by its shape, or that a marker or annotation
/// points at. Without `follow`, the inventory says why no marker could manage one.
pub fn of(inventory: &Inventory, references: &References, catalog: &Catalog) -> Vec<Covered> {
    let mut all = BTreeMap::new();
    let mut leave = |location: &Location, offset, image: &String, reason: &str| {
        if catalog.target_at(location, offset).is_none() {
            let (Location { file, line }, reason) = (location.clone(), Some(reason.to_owned()));
            let entry =
                Covered { file, line, image: image.clone(), managed: false, policy: None, reason };
            all.insert((location.clone(), offset, image.clone()), entry);
        }
    };
    let images = if catalog.is_following { &[][..] } else { &inventory.images };
    let (mut known, found) =
        (grouped(images, |image| &image.location), grouped(&references.found, |own| &own.location));
    // `follow` may know more of a line, such as a variable's value or a name in another file.
    known.retain(|location, images| {
        let Some(found) = found.get(location).filter(|found| found.len() >= images.len()) else {
            return true;
        };
        let followable = found.iter().filter(|own| own.followable.is_ok());
        let followable = BTreeSet::from_iter(followable.map(|own| &own.shown));
        followable.is_empty()
            || images.iter().all(|image| image.field.is_ok() || followable.contains(&image.shown))
    });
    for image in known.values().flatten() {
        let reason = image.field.as_ref().err().map_or(UNMARKED, String::as_str);
        leave(&image.location, image.offset, &image.shown, reason);
    }
    for Reference { location, offset, shown, followable, .. } in &references.found {
        let reason = match followable {
            Ok(own) if own.tag.is_none() => "it has no tag",
            Ok(_) => UNMARKED,
            Err(reason) => reason,
        };
        if !known.contains_key(location) {
            leave(location, *offset, shown, reason);
        }
    }
    let has_tag = |target: &&Target| matches!(target.part, RefPart::Whole | RefPart::Tag);
    for target in catalog.targets.iter().filter(has_tag).filter(|target| !catalog.is_major(target))
    {
        let entry = managed(target, catalog);
        all.insert(
            (target.location.clone(), Some(target.value.offset()), entry.image.clone()),
            entry,
        );
    }
    all.into_values().collect()
}

fn managed(target: &Target, catalog: &Catalog) -> Covered {
    let image_as_written = target
        .policy
        .filter(|_| target.part == RefPart::Tag)
        .map(|index| &catalog.policies[index].image_as_written);
    let reason = catalog.why_skipped(target);
    Covered {
        file: target.location.file.clone(),
        line: target.location.line,
        image: image_as_written.map_or_else(String::new, |name| format!("{name}:"))
            + target.value.text(),
        managed: reason.is_none(),
        policy: Some(target.policy_name.clone()),
        reason,
    }
}
