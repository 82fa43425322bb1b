//! Targets for kustomize: the `images` of a kustomization, and those of an override file.

use super::manifests::{RenderedImage, RenderedImages, is_same};
use super::target::{TargetObstacle, TargetSearch, WrittenValues, beside};
use crate::domain::catalog::missing::MissingValue;
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::tree::path;
use crate::domain::yaml::{KeyStep, Node};

impl TargetSearch<'_, '_> {
    /// The position and the item of `kustomize.images` that sets the image.
    fn item<'n>(&self, source: &'n Node) -> Option<(usize, &'n Node)> {
        let is_named = |text: &str, name| {
            Parts::of(RefPart::Whole, text).name.is_some_and(|own| is_same(own, name))
        };
        let find = |part: usize, name| {
            let mut items = source.items_at("kustomize.images").enumerate();
            items.find(|(_, item)| {
                item.text()
                    .and_then(|text| text.split('=').nth(part))
                    .is_some_and(|text| is_named(text, name))
            })
        };
        find(0, self.image.kustomize_name()).or_else(|| find(1, self.image.name()))
    }

    /// The image as the lower layers give it, or why a new entry is not written.
    fn rendered<'r>(
        &self,
        all: &'r RenderedImages,
    ) -> (Option<&'r RenderedImage>, Option<TargetObstacle>) {
        let found = all.named(self.image.kustomize_name());
        let obstacle =
            if all.is_partial { TargetObstacle::NoCurrentValue } else { TargetObstacle::Unused };
        (found, found.is_none().then_some(obstacle))
    }

    pub fn in_kustomization(
        &self,
        folder: &str,
        source: &Node,
    ) -> Result<WrittenValues, Diagnostic> {
        let file = &self.manifests.kustomization(folder).ok_or_else(|| {
            self.report(
                Code::InvalidAnnotation,
                &format!("`{folder}` has no kustomization"),
                "correct the write-back target or the source's `path`",
            )
        })?;
        let (root, all, name) =
            (self.root(file)?, self.manifests.of(folder), self.image.kustomize_name());
        let names = Vec::from_iter(
            root.iter()
                .flat_map(|root| root.items_at("images"))
                .filter_map(|entry| entry.text_at("name")),
        );
        let listed =
            names.iter().find(|own| **own == name).or(names.iter().find(|own| is_same(own, name)));
        let (lower, obstacle) = self.rendered(&all);
        // Kustomize compares names as they are spelt, after any lower entry has renamed the image.
        let present = lower
            .map(RenderedImage::name)
            .filter(|own| is_same(own, name) || is_same(own, self.image.name()));
        let obstacle =
            obstacle.or((listed.is_none() && present.is_none()).then_some(TargetObstacle::Unused));
        let name = listed.copied().or(present).unwrap_or(name);
        let field =
            |key| vec![KeyStep::key("images"), KeyStep::Named(name.to_owned()), KeyStep::key(key)];
        let [own_tag, own_digest] =
            ["newTag", "digest"].map(|key| KeyStep::find(&field(key), root.as_ref()?)?.text());
        let (tag, digest) =
            lower.map_or((None, None), |lower| (lower.tag.as_deref(), lower.digest.as_deref()));
        let pins_inside = own_tag.is_some_and(|tag| tag.contains('@'));
        let has_digest = own_digest.is_some_and(|digest| !digest.is_empty())
            || (!pins_inside
                && (self.image.follows_digest() || (own_tag.is_none() && digest.is_some())));
        let has_tag = own_tag.is_some() || own_digest.is_none() || !self.image.follows_digest();
        let is_renamed = !is_same(name, self.image.name());
        let own = |key| KeyStep::find(&field(key), root.as_ref()?);
        let other = own("newName")
            .or(own("name").filter(|_| own_tag.or(own_digest).is_some()))
            .filter(|own| !self.may_be_name(own));
        let renaming = is_renamed.then(|| beside(&field("newName"), self.text(self.image.name())));
        let mut written = WrittenValues::default();
        // Either field alone would take the other off the image.
        if has_tag {
            let after = Vec::from_iter(
                digest
                    .filter(|_| has_digest)
                    .map(|digest| beside(&field("digest"), self.text(digest))),
            );
            let missing = MissingValue {
                before: Vec::from_iter(renaming.clone()),
                after,
                ..MissingValue::new(field("newTag"), tag.unwrap_or_default())
            };
            written.values.push((RefPart::Tag, self.value(file, missing, "")?));
        }
        if has_digest {
            let before = renaming
                .into_iter()
                .chain(tag.filter(|_| has_tag).map(|tag| beside(&field("newTag"), self.text(tag))))
                .collect();
            let missing = MissingValue {
                before,
                ..MissingValue::new(field("digest"), digest.unwrap_or_default())
            };
            written.values.push((RefPart::Digest, self.value(file, missing, "")?));
        }
        let built = source
            .text_at("path")
            .and_then(path::clean)
            .map_or(all.clone(), |built| self.manifests.of(&built));
        let passed = built.through(folder, name);
        let mask = self
            .item(source)
            .map(|(_, item)| item)
            .or(passed.and_then(|(image, own)| image.settings[own..].last()));
        written.layers =
            Vec::from_iter(lower.iter().flat_map(|lower| &lower.settings).chain(mask).cloned());
        written.obstacle = mask
            .cloned()
            .map(TargetObstacle::Masked)
            .or(other.cloned().map(TargetObstacle::OtherImage))
            .or(obstacle.filter(|_| own_tag.or(own_digest).is_none()));
        written.warning = (passed.is_none() && !built.is_partial && written.obstacle.is_none()).then(|| {
            let cause = format!("no manifest that the Application builds through `{folder}` has the image `{name}`, so an edit may deploy nothing");
            self.report(Code::MaskedValue, &cause, "correct the write-back target or `kustomize.image-name`")
        });
        Ok(written)
    }

    /// A list in an override file replaces the Application's own, so a new one starts as a copy.
    pub fn in_images(&self, file: &str, source: &Node) -> Result<WrittenValues, Diagnostic> {
        let (all, item, name) =
            (self.manifests.of(path::parent(file)), self.item(source), self.image.name());
        let (lower, obstacle) = self.rendered(&all);
        let old_name = lower
            .and_then(|lower| lower.spelling(self.image.kustomize_name()))
            .unwrap_or(self.image.kustomize_name());
        let text = item.and_then(|(_, item)| item.text()).map(str::to_owned).unwrap_or_else(|| {
            let (tag, digest) =
                lower.map_or((None, None), |lower| (lower.tag.as_deref(), lower.digest.as_deref()));
            let name = if is_same(old_name, name) {
                old_name.to_owned()
            } else {
                format!("{old_name}={name}")
            };
            Parts { name: Some(&name), tag, digest, ..Parts::default() }.to_string()
        });
        let list = [KeyStep::key("kustomize"), KeyStep::key("images")];
        let mut missing = MissingValue::new(
            [&list[..], &[item.map_or(KeyStep::Append, |(at, _)| KeyStep::Index(at))]].concat(),
            &text,
        );
        missing.before.extend(
            source.at("kustomize.images").map(|inherited| beside(&list, inherited.clone())),
        );
        let start =
            Parts { tag: Some(""), digest: None, ..Parts::of(RefPart::Whole, &text) }.to_string();
        Ok(WrittenValues {
            values: vec![(RefPart::Whole, self.value(file, missing, &start)?)],
            layers: Vec::from_iter(
                lower
                    .iter()
                    .flat_map(|lower| &lower.settings)
                    .chain(item.map(|(_, item)| item))
                    .cloned(),
            ),
            obstacle: obstacle.filter(|_| item.is_none()),
            warning: None,
        })
    }
}
