//! The images that an automation has on its base branch, now and before.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::types::id::{AutomationId};
use crate::domain::catalog::{Catalog, SkipReason, addressed_values};
use crate::domain::gates::DeploymentHistory;
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Code;
use crate::domain::types::git::FileVersion;
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::types::tree::Tree;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeployedImage {
    pub image: Image,
    /// `None` where only a digest is managed.
    pub tag: Option<String>,
    pub digest: Option<String>,
}

#[derive(Debug, Default)]
pub struct DeployedImages {
    /// By file.
    spots: BTreeMap<String, Vec<ManagedValue>>,
    pub holdings: BTreeSet<DeployedImage>,
    /// A file that cannot be read, or a path that is missing.
    pub unread: Option<String>,
    /// The file of a value whose image is not known.
    pub unresolved: Option<String>,
}

/// A managed value, such that it can be found in any version of its file.
#[derive(Debug, PartialEq)]
struct ManagedValue {
    policy: String,
    address: String,
    field: RefPart,
    image: Image,
    /// Then the value may name the image without its registry.
    is_annotated: bool,
}

impl DeployedImages {
    /// Of the automation `source`, less the values that `promoted` covers too.
    pub fn of(catalog: &Catalog, tree: &Tree, source: AutomationId, promoted: Option<AutomationId>) -> Self {
        let automation = &catalog.automations[source];
        let unread = catalog.unread.iter().find(|file| automation.covers_file(file));
        let gone = Some(&automation.path).filter(|path| !tree.exists(path));
        let mut stock = Self { unread: unread.or(gone).cloned(), ..Self::default() };
        let is_own = |file: &&String| {
            automation.covers_file(file)
                && !promoted.is_some_and(|index| catalog.automations[index].covers_file(file))
        };
        let faults = catalog.diagnostics.iter();
        let faults =
            faults.filter(|one| matches!(one.code, Code::MalformedMarker | Code::MisplacedMarker));
        stock.unresolved = faults.filter_map(|one| one.file.as_ref()).find(is_own).cloned();
        for target in &catalog.targets {
            let has = |index| target.automations.contains(&index);
            if !has(source) || promoted.is_some_and(has) {
                continue;
            }
            let Some(bound) = target.policy.map(|index| &catalog.policies[index]) else {
                if target.definitions.is_empty()
                    || matches!(target.obstacle, Some(SkipReason::Unknown(_)))
                {
                    stock.unresolved = Some(target.place.file.clone());
                }
                continue;
            };
            let spot = ManagedValue {
                policy: target.policy_name.clone(),
                address: target.address(),
                field: target.field,
                image: bound.image.clone(),
                is_annotated: target.is_annotated(),
            };
            let spots = stock.spots.entry(target.place.file.clone()).or_default();
            if !spots.contains(&spot) {
                spots.push(spot);
            }
        }
        for (file, spots) in &stock.spots {
            let bytes = tree.bytes(file).and_then(Result::ok).unwrap_or_default();
            stock.holdings.extend(holdings(spots, bytes));
        }
        stock
    }

    pub fn files(&self) -> Vec<&str> {
        self.spots.keys().map(String::as_str).collect()
    }

    /// `versions` are of [`Self::files`], newest first.
    pub fn history(&self, versions: &[FileVersion]) -> DeploymentHistory {
        let oldest_first = versions.iter().rev();
        DeploymentHistory::new(oldest_first.filter_map(|version| {
            Some((version, holdings(self.spots.get(&version.file)?, &version.bytes)))
        }))
    }
}

fn holdings(spots: &[ManagedValue], file: &[u8]) -> BTreeSet<DeployedImage> {
    let values = grouped(addressed_values(file), |(address, _)| address.clone());
    let mut found = BTreeSet::new();
    for ((_, image), spots) in grouped(spots, |spot| (&spot.policy, &spot.image)) {
        let (mut tags, mut digests, mut is_other) = (BTreeSet::new(), BTreeSet::new(), false);
        for spot in spots {
            for (_, value) in values.get(&spot.address).into_iter().flatten() {
                let Parts { name, tag, digest, .. } = Parts::of(spot.field, value);
                let digest = digest.filter(|digest| is_digest(digest));
                let is_own = |name| spot.is_annotated || Image::parse(name).as_ref() == Ok(image);
                match spot.field {
                    RefPart::Name => is_other |= !name.is_some_and(is_own),
                    RefPart::Digest => digests.extend(digest),
                    _ if !name.is_none_or(is_own) => {}
                    _ => tags.extend(tag.filter(|tag| is_tag(tag)).map(|tag| (Some(tag), digest))),
                }
            }
        }
        if tags.is_empty() {
            tags.extend(digests.iter().map(|digest| (None, Some(*digest))));
        }
        let beside = digests.first().copied().filter(|_| digests.len() == 1 && tags.len() == 1);
        found.extend(tags.into_iter().filter(|_| !is_other).map(|(tag, digest)| DeployedImage {
            image: image.clone(),
            // A chart's version has `+` where its tag has `_`.
            tag: tag.map(|tag| tag.replace('+', "_")),
            digest: digest.or(beside).map(str::to_owned),
        }));
    }
    found
}
