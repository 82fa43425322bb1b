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
    for one in &inventory.sightings {
        let reason = one.spot.as_ref().err().map_or("it has no marker", String::as_str);
        if catalog.target_of(one).is_none() {
            let (file, line) = (one.place.file.clone(), one.place.line);
            let entry = Covered {
                file,
                line,
                image: one.shown.clone(),
                managed: false,
                policy: None,
                reason: Some(reason.to_owned()),
            };
            all.insert((one.place.clone(), one.offset, one.shown.clone()), entry);
        }
    }
    for target in
        catalog.targets.iter().filter(|one| matches!(one.field, RefPart::Whole | RefPart::Tag))
    {
        all.insert(
            (target.place.clone(), Some(target.value.offset()), String::new()),
            managed(target, catalog),
        );
    }
    all.into_values().collect()
}

fn managed(target: &Target, catalog: &Catalog) -> Covered {
    let spelling = target
        .policy
        .filter(|_| target.field == RefPart::Tag)
        .map(|index| &catalog.policies[index].spelling);
    let reason = target.obstacle.map(|reason| reason.to_string());
    Covered {
        file: target.place.file.clone(),
        line: target.place.line,
        image: spelling.map_or_else(String::new, |name| format!("{name}:")) + target.value.text(),
        managed: reason.is_none(),
        policy: Some(target.policy_name.clone()),
        reason,
    }
}
