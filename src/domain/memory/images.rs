//! What the bot has seen of images: when each digest first stood under a tag, and what it holds.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::bounds::{retain_within, stored_size};
use crate::domain::types::image::{Image, is_digest};
use crate::domain::types::registry::{BuildTime, ImageDetails};
use crate::domain::types::sighting::{Sighting, TagHistory};

/// After so long, an entry that no pass has used is dropped.
const UNUSED: SignedDuration = SignedDuration::from_hours(90 * 24);
const MAX_DIGESTS_PER_TAG: usize = 64;
/// For the tags, and again for the digests.
const MAX_BYTES: usize = 6 << 20;
const MAX_DETAILS_BYTES: usize = 16 << 10;
/// The ends of the names of the labels and annotations that evidence is made from.
const USED_LABELS: [&str; 7] =
    [".source", ".revision", ".version", ".base.name", ".base.digest", ".vcs-url", ".vcs-ref"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImageMemory {
    /// By `IMAGE:TAG`.
    tags: BTreeMap<String, Used<RememberedTag>>,
    /// By `IMAGE@DIGEST`.
    digests: BTreeMap<String, Used<RememberedImage>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Used<T> {
    /// When a pass that wrote the memory last needed it.
    used: Timestamp,
    #[serde(flatten)]
    facts: T,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct RememberedTag {
    /// When each digest was first seen under the tag.
    seen: BTreeMap<String, Timestamp>,
    /// The registry's own times.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pushed: BTreeMap<String, Timestamp>,
}

/// A registry's answers about one digest, which cannot change. Each is there once it was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RememberedImage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platforms: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built: Option<BuildTime>,
    /// The time by which Flux v1 orders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<BuildTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<ImageDetails>,
}

impl RememberedImage {
    /// Keeps as much of the details as evidence needs. A publisher can make them large.
    pub fn keep_details(&mut self, details: &ImageDetails) {
        let mut details = ImageDetails { pushed: None, ..details.clone() };
        for labels in [&mut details.labels, &mut details.annotations] {
            labels.retain(|name, _| USED_LABELS.iter().any(|end| name.ends_with(end)));
        }
        self.details = Some(details).filter(|details| stored_size(details) <= MAX_DETAILS_BYTES);
    }
}

fn tag_key(image: &Image, tag: &str) -> String {
    format!("{image}:{tag}")
}

fn digest_key(image: &Image, digest: &str) -> String {
    format!("{image}@{digest}")
}

fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

impl<T> Used<T> {
    fn at(&mut self, now: Timestamp) -> &mut T {
        self.used = whole_seconds(now);
        &mut self.facts
    }
}

impl ImageMemory {
    /// Notes that the tag has this digest now.
    pub fn see(&mut self, image: &Image, tag: &str, digest: &str, now: Timestamp) -> TagHistory {
        let now = whole_seconds(now);
        let tag = self.tags.entry(tag_key(image, tag)).or_default().at(now);
        // A time in the future would hold the tag for longer than anyone asked.
        let first_seen = tag.seen.get(digest).map_or(now, |&seen| seen.min(now));
        tag.seen.insert(digest.to_owned(), first_seen);
        // A tag that returns to a digest withdraws those that came after it.
        tag.seen.retain(|_, seen| *seen <= first_seen);
        tag.thin(now);
        let earlier = tag.sightings().into_iter().rev().filter(|other| other.digest != digest);
        TagHistory {
            current: Sighting { digest: digest.to_owned(), first_seen },
            earlier: earlier.collect(),
        }
    }

    /// Whether any digest was seen under the tag. If so, its history counts as used.
    pub fn has_seen(&mut self, image: &Image, tag: &str, now: Timestamp) -> bool {
        self.tags.get_mut(&tag_key(image, tag)).map(|tag| tag.at(now)).is_some()
    }

    pub fn pushed(&self, image: &Image, tag: &str, digest: &str) -> Option<Timestamp> {
        self.tags.get(&tag_key(image, tag))?.facts.pushed.get(digest).copied()
    }

    /// The earliest time counts: some registries give a later one if a digest is pushed again.
    pub fn note_pushed(
        &mut self,
        (image, tag, digest): (&Image, &str, &str),
        time: Timestamp,
        now: Timestamp,
    ) {
        let tag = self.tags.entry(tag_key(image, tag)).or_default().at(now);
        keep_earliest(&mut tag.pushed, digest, time);
    }

    /// What is known of a digest. It counts as used.
    pub fn image(
        &mut self,
        image: &Image,
        digest: &str,
        now: Timestamp,
    ) -> Option<&RememberedImage> {
        Some(self.digests.get_mut(&digest_key(image, digest))?.at(now))
    }

    pub fn note(&mut self, image: &Image, digest: &str, now: Timestamp) -> &mut RememberedImage {
        self.digests.entry(digest_key(image, digest)).or_default().at(now)
    }

    /// Only the sightings and push times.
    pub fn of_tags(&self) -> Self {
        Self { tags: self.tags.clone(), digests: BTreeMap::new() }
    }

    /// Takes in what another run has seen. The earlier sighting counts.
    pub fn merge(&mut self, other: &Self) {
        for (key, Used { used, facts }) in &other.tags {
            let own = self.tags.entry(key.clone()).or_default();
            own.used = own.used.max(*used);
            for (digest, &time) in &facts.seen {
                keep_earliest(&mut own.facts.seen, digest, time);
            }
            for (digest, &time) in &facts.pushed {
                keep_earliest(&mut own.facts.pushed, digest, time);
            }
        }
        for (key, theirs) in &other.digests {
            self.digests.entry(key.clone()).or_insert_with(|| theirs.clone());
        }
    }

    pub fn has_news_for(&self, saved: &Self) -> bool {
        has_news(&self.tags, &saved.tags) || has_news(&self.digests, &saved.digests)
    }

    /// A digest that was seen under a tag can end up in a file.
    pub(super) fn is_well_formed(&self) -> bool {
        let is_its_own = |(key, Used { facts, .. }): (&String, &Used<RememberedImage>)| {
            let mut details = facts.details.iter();
            details.all(|details| is_digest(&details.digest) && key.ends_with(&details.digest))
        };
        self.tags.values().flat_map(|tag| tag.facts.seen.keys()).all(|digest| is_digest(digest))
            && self.digests.iter().all(is_its_own)
    }

    pub(super) fn prune(&mut self, now: Option<Timestamp>) {
        let is_used = |used: Timestamp| now.is_none_or(|now| now.duration_since(used) < UNUSED);
        self.tags.retain(|_, tag| is_used(tag.used));
        self.digests.retain(|_, image| is_used(image.used));
        retain_within(&mut self.tags, MAX_BYTES, |tag| tag.used);
        retain_within(&mut self.digests, MAX_BYTES, |image| image.used);
    }
}

fn has_news<T: PartialEq>(
    own: &BTreeMap<String, Used<T>>,
    saved: &BTreeMap<String, Used<T>>,
) -> bool {
    own.iter().any(|(key, entry)| saved.get(key).is_none_or(|saved| saved.facts != entry.facts))
}

fn keep_earliest(times: &mut BTreeMap<String, Timestamp>, digest: &str, time: Timestamp) {
    let known = times.entry(digest.to_owned()).or_insert(time);
    *known = time.min(*known);
}

impl RememberedTag {
    /// The oldest first.
    fn sightings(&self) -> Vec<Sighting> {
        let sighting =
            |(digest, &first_seen): (&String, _)| Sighting { digest: digest.clone(), first_seen };
        let mut all: Vec<_> = self.seen.iter().map(sighting).collect();
        all.sort_by_key(|sighting| sighting.first_seen);
        all
    }

    /// Drops the sightings that leave the smallest gap for their age. So however often the tag
    /// moves, it keeps a digest that is only a little older than any `minimumAge`.
    fn thin(&mut self, now: Timestamp) {
        let mut all = self.sightings();
        while all.len() > MAX_DIGESTS_PER_TAG {
            let gap = |at: &usize| {
                let span = all[at + 1].first_seen.duration_since(all[at - 1].first_seen);
                let age = now.duration_since(all[*at].first_seen);
                span.as_secs_f64() / age.as_secs_f64().max(1.0)
            };
            let closest = (1..all.len() - 1).min_by(|a, b| gap(a).total_cmp(&gap(b)));
            let Sighting { digest, .. } = all.remove(closest.unwrap_or_default());
            self.seen.remove(&digest);
            self.pushed.remove(&digest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn web() -> Image {
        Image::parse("example.org/web").unwrap()
    }

    fn hour(number: i64) -> Timestamp {
        Timestamp::from_second(1_700_000_000 + 3600 * number).unwrap()
    }

    #[test]
    fn a_tag_that_moves_every_hour_keeps_a_digest_near_any_age() {
        let mut memory = ImageMemory::default();
        let mut see = |n| memory.see(&web(), "main", &format!("sha256:{n:064}"), hour(n));
        let history = (0..=2000).map(&mut see).last().unwrap();
        assert_eq!(history.earlier.len() + 1, MAX_DIGESTS_PER_TAG);
        for age in [1, 6, 24, 72, 24 * 7, 24 * 30] {
            let aged = history.earlier.iter().find(|seen| seen.first_seen <= hour(2000 - age));
            assert!(aged.unwrap().first_seen >= hour(2000 - age - age / 3), "{age}");
        }
    }

    #[test]
    fn a_tag_that_returns_to_a_digest_withdraws_the_later_one() {
        let mut memory = ImageMemory::default();
        memory.see(&web(), "main", "a", hour(0));
        memory.see(&web(), "main", "b", hour(1));
        let history = memory.see(&web(), "main", "a", hour(2));
        assert_eq!((history.current.first_seen, history.earlier), (hour(0), Vec::new()));
    }

    #[test]
    fn only_what_is_unused_for_long_is_dropped_and_using_it_is_no_news() {
        let mut memory = ImageMemory::default();
        for tag in ["used", "unused"] {
            memory.see(&web(), tag, "a", hour(0));
        }
        let (saved, later) = (memory.clone(), hour(91 * 24));
        assert_eq!(memory.see(&web(), "used", "a", later).current.first_seen, hour(0));
        memory.prune(None);
        assert_eq!(memory.tags.len(), 2);
        memory.prune(Some(later));
        assert_eq!(Vec::from_iter(memory.tags.keys()), ["example.org/web:used"]);
        assert!(!memory.has_news_for(&saved));
    }
}
