//! The images that an automation has on its base branch, and those that it had.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::catalog::{Catalog, Frame, SkipReason, ValueKey, finders};
use crate::domain::gates::{DeployedImage, DeployedImages, DeploymentHistory};
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::git::FileVersion;
use crate::domain::types::id::AutomationId;
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::types::tree::Tree;

/// What each automation is promoted from. A source on a branch that is not read has no entry.
pub type PromotionSources = BTreeMap<AutomationId, Result<DeployedValues, Diagnostic>>;

/// The values that a source of promotion manages, and the images that they name.
#[derive(Debug, Default)]
pub struct DeployedValues {
    by_file: BTreeMap<String, Vec<ManagedValue>>,
    pub images: DeployedImages,
}

/// A managed value, such that it can be found in any version of its file.
#[derive(Debug, PartialEq)]
struct ManagedValue {
    policy: String,
    key: ValueKey,
    frame: Frame,
    /// What counts where the file lacks the key.
    default: Option<String>,
    part: RefPart,
    image: Image,
    /// Then the value may name the image without its registry.
    keep_image_name: bool,
}

impl DeployedValues {
    /// Those of each source that is in the catalog's own tree.
    pub fn of_sources(catalog: &Catalog, tree: &Tree) -> PromotionSources {
        let known = |&promoted| Some((promoted, Ok(Self::of_source(catalog, tree, promoted)?)));
        catalog.promotions.keys().filter_map(known).collect()
    }

    fn of_source(catalog: &Catalog, tree: &Tree, promoted: AutomationId) -> Option<Self> {
        let promotion = catalog.promotions.get(&promoted)?;
        let values = Self::of(catalog, tree, promotion.automation?, Some(promoted));
        let base = &catalog.automations[promoted].base;
        // In a folder, a base that is not named may well be the other one.
        let may_be_same =
            (base.is_none() || promotion.base.is_none()) && !values.by_file.is_empty();
        (*base == promotion.base || may_be_same).then_some(values)
    }

    /// Those of the automation `source`, less the values that `promoted` covers too.
    pub fn of(
        catalog: &Catalog,
        tree: &Tree,
        source: AutomationId,
        promoted: Option<AutomationId>,
    ) -> Self {
        let automation = &catalog.automations[source];
        let unread = catalog.unread.iter().find(|file| automation.covers_file(file));
        let gone = Some(&automation.path).filter(|path| !tree.exists(path));
        let mut deployed = Self::default();
        deployed.images.unread = unread.or(gone).cloned();
        let is_source = |file: &&String| {
            automation.covers_file(file)
                && !promoted.is_some_and(|index| catalog.automations[index].covers_file(file))
        };
        deployed.images.unresolved = catalog.unresolved.iter().find(is_source).cloned();
        for target in &catalog.targets {
            let has = |index| target.automations.contains(&index);
            if !has(source) || promoted.is_some_and(has) {
                continue;
            }
            let Some(resolved) = target.policy.map(|index| &catalog.policies[index]) else {
                if target.definitions.is_empty()
                    || matches!(target.skip_reason, Some(SkipReason::Unknown(_)))
                {
                    deployed.images.unresolved = Some(target.location.file.clone());
                }
                continue;
            };
            let entry = ManagedValue {
                policy: target.policy_name.clone(),
                key: target.key.clone(),
                frame: target.value.frame().cloned().unwrap_or_default(),
                default: target.value.is_missing().then(|| target.value.text().to_owned()),
                part: target.part,
                image: resolved.image.clone(),
                keep_image_name: target.write.keep_image_name,
            };
            let managed = deployed.by_file.entry(target.location.file.clone()).or_default();
            if !managed.contains(&entry) {
                managed.push(entry);
            }
        }
        for (file, managed) in &deployed.by_file {
            let bytes = tree.bytes(file).and_then(Result::ok).unwrap_or_default();
            deployed.images.images.extend(images(managed, file, bytes));
        }
        deployed
    }

    pub fn files(&self) -> Vec<&str> {
        self.by_file.keys().map(String::as_str).collect()
    }

    /// `versions` are of [`Self::files`], newest first.
    pub fn history(&self, versions: &[FileVersion]) -> DeploymentHistory {
        let oldest_first = versions.iter().rev();
        DeploymentHistory::new(oldest_first.filter_map(|version| {
            Some((version, images(self.by_file.get(&version.file)?, &version.file, &version.bytes)))
        }))
    }
}

fn images(managed: &[ManagedValue], file: &str, bytes: &[u8]) -> BTreeSet<DeployedImage> {
    let values = grouped(finders::values(file, bytes), |(key, _)| key.clone());
    let texts = |entry: &ManagedValue| {
        let Some(stored) = values.get(&entry.key) else {
            return Vec::from_iter(entry.default.clone());
        };
        Vec::from_iter(stored.iter().filter_map(|(_, value)| entry.frame.read(value)))
    };
    let managed = Vec::from_iter(managed.iter().map(|entry| (entry, texts(entry))));
    let mut found = BTreeSet::new();
    for ((_, image), managed) in grouped(&managed, |(entry, _)| (&entry.policy, &entry.image)) {
        let (mut tags, mut digests, mut is_other) = (BTreeSet::new(), BTreeSet::new(), false);
        for (entry, texts) in managed {
            for value in texts {
                let Parts { name, tag, digest, .. } = Parts::of(entry.part, value);
                let digest = digest.filter(|digest| is_digest(digest));
                let is_same_image =
                    |name| entry.keep_image_name || Image::parse(name).as_ref() == Ok(image);
                match entry.part {
                    RefPart::Name => is_other |= !name.is_some_and(is_same_image),
                    RefPart::Digest => digests.extend(digest),
                    _ if !name.is_none_or(is_same_image) => {}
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
