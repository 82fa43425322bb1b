//! A policy's step from one image to another, however many values spell it out.

use std::collections::BTreeMap;

use crate::domain::catalog::ResolvedPolicy;
use crate::domain::plan::Change;
use crate::domain::policy::{BumpKind, Parts, RefPart};
use crate::domain::types::collections::grouped;
use crate::domain::types::image::{Image, is_digest, is_tag};

pub struct ImageBump<'a> {
    pub policy: &'a str,
    pub bound: Option<&'a ResolvedPolicy>,
    pub old: BumpEnd<'a>,
    pub new: BumpEnd<'a>,
    pub kind: BumpKind,
    /// In the order of their places.
    pub changes: Vec<&'a Change<'a>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BumpEnd<'a> {
    /// Only if it changes.
    pub name: Option<&'a str>,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl BumpEnd<'_> {
    /// What to ask a registry for.
    pub fn reference(&self) -> Option<String> {
        // A chart's version has `+` where its tag has `_`.
        let tag = || self.tag.map(|tag| tag.replace('+', "_")).filter(|tag| is_tag(tag));
        self.digest.filter(|digest| is_digest(digest)).map(str::to_owned).or_else(tag)
    }
}

/// In the order of their policies' names. A digest that moves with a tag of its file is part of the
/// tag's bump; in another file it may be of an older tag.
pub fn bumps<'a>(changes: &'a [Change<'a>]) -> Vec<ImageBump<'a>> {
    let by_policy = grouped(changes, |change| change.target.policy_name.as_str());
    by_policy.into_values().flat_map(of_policy).collect()
}

/// The gravest kind among these changes.
pub fn gravest(changes: &[Change<'_>]) -> Option<BumpKind> {
    bumps(changes).iter().map(|bump| bump.kind).max()
}

fn of_policy<'a>(mut changes: Vec<&'a Change<'a>>) -> Vec<ImageBump<'a>> {
    changes.sort_by_key(|change| change.target.part == RefPart::Digest);
    let mut bumps = BTreeMap::<_, ImageBump<'a>>::new();
    let mut tags = BTreeMap::new();
    for change in changes {
        let single = ImageBump::of(change);
        let file = change.target.location.file.as_str();
        let mut key = single.key();
        match change.target.part {
            RefPart::Tag => drop(tags.entry(file).or_insert(key)),
            RefPart::Digest => key = *tags.get(file).unwrap_or(&key),
            RefPart::Whole | RefPart::Name => {}
        }
        if let Some(bump) = bumps.get_mut(&key) {
            bump.old.digest = bump.old.digest.or(single.old.digest);
            bump.new.digest = bump.new.digest.or(single.new.digest);
            bump.changes.push(change);
        } else {
            bumps.insert(key, single);
        }
    }
    let mut bumps: Vec<_> = bumps.into_values().collect();
    bumps.iter_mut().for_each(|bump| bump.changes.sort_by_key(|change| &change.target.location));
    bumps
}

impl<'a> ImageBump<'a> {
    fn of(change: &'a Change<'a>) -> Self {
        let [old, new] =
            [change.old(), &change.new].map(|value| Parts::of(change.target.part, value));
        let renames = old.name != new.name;
        let is_respelt = || {
            let [old, new] = [old, new].map(|parts| parts.name.map(Image::parse));
            matches!((old, new), (Some(Ok(old)), Some(Ok(new))) if old == new)
        };
        let policy = change.policy.map(|bound| &bound.policy);
        let kind = match (old.tag.unwrap_or_default(), new.tag.unwrap_or_default()) {
            _ if change.downgrade => BumpKind::Downgrade,
            _ if renames && !is_respelt() => BumpKind::Major,
            (from, to) if from != to => BumpKind::between(from, to, policy),
            ("", "") if old.digest != new.digest => BumpKind::of_lone_digest(policy),
            _ if old.digest != new.digest => BumpKind::Digest,
            _ => BumpKind::Build,
        };
        let end = |Parts { name, tag, digest, .. }: Parts<'a>| BumpEnd {
            name: name.filter(|_| renames),
            tag,
            digest,
        };
        Self {
            policy: &change.target.policy_name,
            bound: change.policy,
            old: end(old),
            new: end(new),
            kind,
            changes: vec![change],
        }
    }

    fn key(&self) -> [BumpEnd<'a>; 2] {
        let keeps_digest = self.kind == BumpKind::Digest || self.new.tag.is_none();
        [self.old, self.new]
            .map(|end| BumpEnd { digest: end.digest.filter(|_| keeps_digest), ..end })
    }

    /// The new tag, also where only a digest is written.
    pub fn tag(&self) -> Option<&'a str> {
        self.new.tag.or(self.changes[0].selection.tag.as_deref())
    }
}
