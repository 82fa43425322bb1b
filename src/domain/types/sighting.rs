//! When the bot first saw a digest under a tag.

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub digest: String,
    pub first_seen: Timestamp,
}

/// The digests that the bot has seen under one tag.
#[derive(Clone, Debug, PartialEq)]
pub struct TagHistory {
    /// The digest that the tag has now.
    pub current: Sighting,
    /// The others, the one that was first seen last in front. The registry may have dropped them.
    pub earlier: Vec<Sighting>,
}

impl TagHistory {
    pub fn first_seen(&self, digest: &str) -> Option<Timestamp> {
        let mut all = [&self.current].into_iter().chain(&self.earlier);
        all.find(|sighting| sighting.digest == digest).map(|sighting| sighting.first_seen)
    }
}
