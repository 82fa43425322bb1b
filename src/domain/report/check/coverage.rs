//! Which of a repository's images are managed.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::domain::catalog::{Catalog, Inventory, Target};
use crate::domain::policy::RefPart;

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

/// One entry for each image that is found by its shape, or that a marker or annotation points at.
pub fn of(inventory: &Inventory, catalog: &Catalog) -> Vec<Covered> {
    let mut all = BTreeMap::new();
    for image in &inventory.images {
        let reason = image.field.as_ref().err().map_or("it has no marker", String::as_str);
        if catalog.target_of(image).is_none() {
            let (file, line) = (image.location.file.clone(), image.location.line);
            let entry = Covered {
                file,
                line,
                image: image.shown.clone(),
                managed: false,
                policy: None,
                reason: Some(reason.to_owned()),
            };
            all.insert((image.location.clone(), image.offset, image.shown.clone()), entry);
        }
    }
    for target in
        catalog.targets.iter().filter(|target| matches!(target.part, RefPart::Whole | RefPart::Tag))
    {
        all.insert(
            (target.location.clone(), Some(target.value.offset()), String::new()),
            managed(target, catalog),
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
