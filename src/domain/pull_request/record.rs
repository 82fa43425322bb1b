//! The hidden record in a pull request's body. Anyone who can edit the text can write it, so it can
//! hold a bump back, but never supply a value or ref, or spare a gate.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::types::image::is_tag;
use crate::domain::types::text::fingerprint;

const VERSION: u64 = 1;
const OPENING: &str = "<!-- imagebump:record ";
const CLOSING: &str = " -->";
const DIGITS: usize = 8;
/// A record that would be longer is abridged, so that it fits into a body beside the text.
const MAX_PLAIN_BYTES: usize = 16_000;
/// How many offers an abridged record lists. They take 11 bytes each.
const MAX_PACKED: usize = 4_000;

/// Versions, each with the tag that it goes to if that is a step forward.
pub type Offers = BTreeMap<VersionHash, Option<String>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The hash of the last title that the bot wrote.
    pub title: String,
    pub offered: BTreeSet<VersionHash>,
    /// With `merged`, a copy of the branch's holds, for when the memory is lost.
    pub declined: BTreeSet<VersionHash>,
    pub merged: BTreeSet<VersionHash>,
    /// The block says that the branch is edited.
    pub paused: bool,
    /// The hash of each owner that has read the automation.
    #[serde(default, rename = "sources", skip_serializing_if = "BTreeSet::is_empty")]
    pub owners: BTreeSet<String>,
    /// The hash of each label, reviewer and assignee that has been dealt with.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub attached: BTreeSet<String>,
    /// The hash of each policy whose offer is unchecked.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<String>,
    /// The hash of each hold by a gate that the block lists.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub gated: BTreeSet<String>,
    /// A hash that says whether the forge was asked to merge by itself.
    #[serde(default, rename = "autoMerge", skip_serializing_if = "Option::is_none")]
    pub auto_merge: Option<String>,
    /// For a version that was a step forward, the tag that it went to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<VersionHash, String>,
    /// For a hold, the pull request that it comes from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pulls: BTreeMap<VersionHash, u64>,
    /// The name that the base had. With `path`, it tells which values the holds are for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// It has no holds, no tags and perhaps not all offers. The memory has the offers by this hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abridged: Option<String>,
}

/// Whether a path or a branch's name can stand in a comment.
pub fn is_plain(name: &str) -> bool {
    name.len() <= 255 && name.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
}

/// What a policy selects: the hash of its name, then that of the image, tags and digests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VersionHash(String);

#[derive(Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    Newer,
}

#[derive(Serialize, Deserialize)]
struct StoredRecord {
    version: u64,
    #[serde(flatten)]
    record: Record,
    /// The offers of an abridged record, as bytes in base64.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    packed: String,
}

impl VersionHash {
    pub fn new<'a>(policy: &str, selection: impl IntoIterator<Item = &'a str>) -> Self {
        Self(hash(policy) + &fingerprint(selection, DIGITS))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The [`hash`] of the policy's name.
    pub fn policy(&self) -> &str {
        self.0.get(..DIGITS).unwrap_or_default()
    }

    pub fn is_well_formed(&self) -> bool {
        is_hex(&self.0, 2 * DIGITS)
    }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn hash(text: &str) -> String {
    fingerprint([text], DIGITS)
}

impl Record {
    pub fn find(text: &str) -> Result<Self, Unreadable> {
        let json = text.rsplit_once(OPENING).and_then(|(_, rest)| rest.split_once(CLOSING));
        let json: Value =
            json.and_then(|(json, _)| serde_json::from_str(json).ok()).unwrap_or_default();
        match json["version"].as_u64() {
            Some(VERSION) => serde_json::from_value(json)
                .ok()
                .and_then(StoredRecord::unpacked)
                .filter(Self::is_well_formed)
                .ok_or(Unreadable::Malformed),
            Some(version) if version > VERSION => Err(Unreadable::Newer),
            _ => Err(Unreadable::Malformed),
        }
    }

    /// `text` with its record changed and all else as it is.
    pub fn amend(text: &str, change: impl FnOnce(&mut Self)) -> Option<String> {
        let mut record = Self::find(text).ok()?;
        let (before, rest) = text.rsplit_once(OPENING)?;
        let (_, after) = rest.split_once(CLOSING)?;
        change(&mut record);
        Some(format!("{before}{}{after}", record.to_comment()))
    }

    /// Whether it offers anything for the policy with this [`hash`].
    pub fn offers(&self, policy: &str) -> bool {
        self.offers_of(policy).next().is_some()
    }

    /// What it offers for the policy with this [`hash`].
    pub fn offers_of<'a>(&'a self, policy: &'a str) -> impl Iterator<Item = &'a VersionHash> {
        let from = self.offered.range(VersionHash(policy.to_owned())..);
        from.take_while(move |version| version.policy() == policy)
    }

    pub fn offers_with_tags(&self) -> Offers {
        let offer = |version: &VersionHash| (version.clone(), self.tags.get(version).cloned());
        self.offered.iter().map(offer).collect()
    }

    /// Replaces its offers by these, which are all.
    pub fn set_offers(&mut self, offers: &Offers) {
        (self.offered, self.abridged) = (offers.keys().cloned().collect(), None);
        offers.iter().for_each(|(version, tag)| self.note_tag(version, tag.as_ref()));
    }

    /// Notes the tag of a version. It is `None` for what is no step forward, even if the same version once was.
    pub fn note_tag(&mut self, version: &VersionHash, tag: Option<&String>) {
        self.tags.remove(version);
        self.tags.extend(tag.map(|tag| (version.clone(), tag.clone())));
    }

    fn is_well_formed(&self) -> bool {
        let mut versions = self.offered.iter().chain(&self.declined).chain(&self.merged);
        let lists = [&self.owners, &self.attached, &self.unchecked, &self.gated];
        let single = self.auto_merge.iter().chain(&self.abridged).chain([&self.title]);
        self.tags.values().all(|tag| is_tag(tag))
            && self.base.iter().chain(&self.path).all(|name| is_plain(name))
            && lists.into_iter().flatten().chain(single).all(|hash| is_hex(hash, DIGITS))
            && versions.all(VersionHash::is_well_formed)
    }

    /// The hash of its offers, if it is too long to be written in full.
    pub fn abridged_hash(&self) -> Option<String> {
        let is_long = || StoredRecord::plain(self).to_json().len() > MAX_PLAIN_BYTES;
        self.abridged.clone().or_else(|| is_long().then(|| self.offers_hash()))
    }

    pub fn offers_hash(&self) -> String {
        fingerprint(self.offered.iter().map(|version| &version.0), DIGITS)
    }

    pub fn to_comment(&self) -> String {
        let stored = match self.abridged_hash() {
            Some(hash) => StoredRecord::abridged(self, hash),
            None => StoredRecord::plain(self),
        };
        format!("{OPENING}{}{CLOSING}", stored.to_json())
    }
}

impl StoredRecord {
    fn plain(record: &Record) -> Self {
        let Record { offered, declined, merged, .. } = record;
        let is_held =
            |version: &VersionHash| declined.contains(version) || merged.contains(version);
        let mut record = record.clone();
        record.tags.retain(|version, _| is_held(version) || offered.contains(version));
        record.pulls.retain(|version, _| is_held(version));
        Self { version: VERSION, record, packed: String::new() }
    }

    fn abridged(whole: &Record, hash: String) -> Self {
        let offers = whole.offered.iter().take(MAX_PACKED);
        let bytes = offers.flat_map(|version| hex::decode(&version.0).unwrap_or_default());
        let record = Record {
            offered: BTreeSet::new(),
            declined: BTreeSet::new(),
            merged: BTreeSet::new(),
            tags: BTreeMap::new(),
            pulls: BTreeMap::new(),
            abridged: Some(hash),
            ..whole.clone()
        };
        Self { version: VERSION, record, packed: BASE64_STANDARD.encode(Vec::from_iter(bytes)) }
    }

    fn unpacked(self) -> Option<Record> {
        let (bytes, mut record) = (BASE64_STANDARD.decode(self.packed).ok()?, self.record);
        record.offered.extend(bytes.chunks(DIGITS).map(|bytes| VersionHash(hex::encode(bytes))));
        Some(record)
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"<!-- imagebump:record {"version":1,"title":"6131266c","offered":["48a1f339e77bc901"],"declined":[],"merged":[],"paused":false} -->"#;

    /// Open pull requests carry this. The hashes come from `sha256sum`, by the manual's description.
    #[test]
    fn the_stored_format_stays_as_it_is() {
        let offered =
            BTreeSet::from([VersionHash::new("flux-system/web", ["ghcr.io/acme/web", "1.1.0"])]);
        let record = Record { title: hash("Update"), offered, ..Record::default() };
        assert_eq!(record.to_comment(), STORED);
        assert_eq!(Record::find(&format!("text\r\n{STORED}\r\nmore")), Ok(record));
    }

    #[test]
    fn a_record_of_any_size_fits_into_a_body() {
        let offered = (0..20_000).map(|n| VersionHash::new(&n.to_string(), ["1.1.0"])).collect();
        let comment = Record { title: hash(""), offered, ..Record::default() }.to_comment();
        let read = Record::find(&comment).unwrap();
        assert!(comment.len() < 44_000);
        assert_eq!((read.offered.len(), read.to_comment()), (MAX_PACKED, comment));
    }

    #[test]
    fn only_hashes_of_a_known_version_are_read() {
        assert_eq!(Record::find(&STORED.replace(":1,", ":2,")), Err(Unreadable::Newer));
        for text in ["", &STORED[..60], &STORED.replace(r#""merged":[]"#, r#""merged":["@all"]"#)] {
            assert_eq!(Record::find(text), Err(Unreadable::Malformed), "{text}");
        }
    }
}
