//! The hidden record in a pull request's body. Anyone who can edit the text can write it, so it can
//! hold a bump back, but never supply a path, value or ref.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::gates::receipt::is_receipt;
use crate::domain::types::image::is_tag;
use crate::domain::types::text::fingerprint;

const VERSION: u64 = 1;
const OPENING: &str = "<!-- imagebump:record ";
const CLOSING: &str = " -->";
const DIGITS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The hash of the last title that the bot wrote.
    pub title: String,
    pub offered: BTreeSet<VersionHash>,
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
    /// The gates' receipts for the bumps that are offered or held.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub checked: BTreeSet<String>,
    /// The hash of each policy whose offer is unchecked.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<String>,
    /// The hash of each hold by a gate that the block lists.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub gated: BTreeSet<String>,
    /// A hash that says whether the forge was asked to merge by itself.
    #[serde(default, rename = "autoMerge", skip_serializing_if = "Option::is_none")]
    pub auto_merge: Option<String>,
    /// Orders the records of an automation's branches.
    #[serde(default, rename = "turn", skip_serializing_if = "is_zero")]
    pub generation: u64,
    /// For a version that was a step forward, the tag that it went to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<VersionHash, String>,
    /// For a hold, the pull request that it comes from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pulls: BTreeMap<VersionHash, u64>,
    /// The name that the base had. It counts only if `owners` agrees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
}

/// Whether a branch's name can stand in a comment.
pub fn is_plain(name: &str) -> bool {
    name.len() <= 255 && name.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// What a policy selects: the hash of its name, then that of the image, tags and digests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VersionHash(String);

#[derive(Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    Newer,
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u64,
    #[serde(flatten)]
    record: &'a Record,
}

impl VersionHash {
    pub fn new<'a>(policy: &str, selection: impl IntoIterator<Item = &'a str>) -> Self {
        Self(hash(policy) + &fingerprint(selection, DIGITS))
    }

    /// The [`hash`] of the policy's name.
    pub fn policy(&self) -> &str {
        self.0.get(..DIGITS).unwrap_or_default()
    }

    /// Those of the same policy.
    pub fn peers<'a>(&'a self, all: &'a BTreeSet<Self>) -> impl Iterator<Item = &'a Self> {
        of_policy(all, self.policy())
    }
}

fn of_policy<'a>(
    all: &'a BTreeSet<VersionHash>,
    policy: &'a str,
) -> impl Iterator<Item = &'a VersionHash> {
    all.range(VersionHash(policy.to_owned())..)
        .take_while(move |version| version.policy() == policy)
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
        of_policy(&self.offered, policy).next().is_some()
    }

    pub fn forget_holds(&mut self) {
        self.declined.clear();
        self.merged.clear();
    }

    fn is_well_formed(&self) -> bool {
        let is_hex = |text: &str, digits| {
            text.len() == digits && text.bytes().all(|b| b.is_ascii_hexdigit())
        };
        let mut versions = self.offered.iter().chain(&self.declined).chain(&self.merged);
        let lists = [&self.owners, &self.attached, &self.unchecked, &self.gated];
        let mut hashes = lists.into_iter().flatten().chain(&self.auto_merge).chain([&self.title]);
        self.checked.iter().all(|receipt| is_receipt(receipt))
            && self.tags.values().all(|tag| is_tag(tag))
            && self.base.as_deref().is_none_or(is_plain)
            && hashes.all(|hash| is_hex(hash, DIGITS))
            && versions.all(|version| is_hex(&version.0, 2 * DIGITS))
    }

    pub fn to_comment(&self) -> String {
        let is_held = |version: &VersionHash| {
            self.declined.contains(version) || self.merged.contains(version)
        };
        let mut record = self.clone();
        record.tags.retain(|version, _| is_held(version) || self.offered.contains(version));
        record.pulls.retain(|version, _| is_held(version));
        let json = serde_json::to_string(&Versioned { version: VERSION, record: &record })
            .unwrap_or_default();
        format!("{OPENING}{json}{CLOSING}")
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
    fn only_hashes_of_a_known_version_are_read() {
        assert_eq!(Record::find(&STORED.replace(":1,", ":2,")), Err(Unreadable::Newer));
        for text in ["", &STORED[..60], &STORED.replace(r#""merged":[]"#, r#""merged":["@all"]"#)] {
            assert_eq!(Record::find(text), Err(Unreadable::Malformed), "{text}");
        }
    }
}
