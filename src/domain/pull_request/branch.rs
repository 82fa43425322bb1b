//! An automation's branch: its name, and whether a person has worked on it.
//!
//! Authors prove nothing: an amended commit keeps its author, and a rebased one gets a new
//! committer. So the bot's commit carries a hash of its own edits.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::catalog::Automation;
use crate::domain::gates::receipt::{hashes, is_receipt};
use crate::domain::types::git::{
    BRANCH_PREFIX, Commit, Comparison, FileChange, ObjectId, TipCommit,
};
use crate::domain::types::text::{fingerprint, printable};
use crate::domain::types::tree::FileEdit;

const TRAILER_PREFIX: &str = "Imagebump-";
const BASE_TRAILER: &str = "Imagebump-Base: ";
const EDITS_TRAILER: &str = "Imagebump-Edits: ";
const OWNER_TRAILER: &str = "Imagebump-Source: ";
const CHECKED_TRAILER: &str = "Imagebump-Checked: ";
const BRANCH_TRAILER: &str = "Imagebump-Branch: ";
const MAX_SLUG: usize = 60;

#[derive(Clone)]
pub enum Branch {
    Absent,
    /// Where a pull request that a person finished ended. The forge keeps its commits.
    Finished {
        tip: ObjectId,
    },
    /// It holds nothing but the bot's edits.
    Clean {
        tip: ObjectId,
        changes: Vec<FileChange>,
        merged_tree: Option<ObjectId>,
        /// The branch that its commit names. 0.1.0 named none.
        made_for: Option<String>,
        /// The start of each receipt that its commit names.
        checked: BTreeSet<String>,
    },
    Edited {
        tip: ObjectId,
    },
}

impl Branch {
    /// Whether a person has copied the bot's commit to a branch of this name.
    pub fn is_copy(&self, name: &str) -> bool {
        matches!(self, Self::Clean { made_for: Some(named), .. } if named != name)
    }

    pub fn judge(tip: &str, Comparison { messages, changes, merged_tree }: Comparison) -> Self {
        let tip = tip.to_owned();
        let Some(changes) = changes else { return Self::Edited { tip } };
        let clean = match &messages[..] {
            [] => changes.is_empty(),
            [message] => {
                let hash = edits_hash(
                    changes
                        .iter()
                        .map(|change| (change.file.as_str(), &change.old[..], &change.new[..])),
                );
                has_trailer(message, EDITS_TRAILER, &hash)
            }
            _ => false,
        };
        let mut lines = messages.iter().flat_map(|message| message.lines());
        let made_for =
            lines.find_map(|line| Some(line.strip_prefix(BRANCH_TRAILER)?.trim().into()));
        if clean {
            let checked = messages.iter().flat_map(|message| receipts(message)).collect();
            Self::Clean { tip, changes, merged_tree, made_for, checked }
        } else {
            Self::Edited { tip }
        }
    }

    pub fn tip(&self) -> Option<&ObjectId> {
        match self {
            Self::Absent => None,
            Self::Finished { tip } | Self::Clean { tip, .. } | Self::Edited { tip } => Some(tip),
        }
    }

    /// The bot's edits, if it has nothing else.
    pub fn changes(&self) -> &[FileChange] {
        if let Self::Clean { changes, .. } = self { changes } else { &[] }
    }

    /// The receipts that its commit names, if it has nothing else.
    pub fn checked(&self) -> &BTreeSet<String> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        if let Self::Clean { checked, .. } = self { checked } else { &NONE }
    }

    /// Whether merging it gives `tree`, so that a push would only start another CI run.
    pub fn merges_to(&self, tree: &str) -> bool {
        matches!(self, Self::Clean { merged_tree: Some(merged), .. } if merged == tree)
    }
}

impl Branch {
    /// Its tip with the tree that merging gives, if it makes just these edits to the base's files.
    pub fn as_commit_of(&self, edits: &[FileEdit]) -> Option<Commit> {
        let Self::Clean { tip, changes, merged_tree: Some(tree), .. } = self else { return None };
        let made = BTreeSet::from_iter(
            changes.iter().map(|change| (&change.file, &change.old, &change.new)),
        );
        let is_made = |FileEdit { file, old, new, encoding }: &FileEdit| {
            made.contains(&(file, &encoding.encode(old), &encoding.encode(new)))
        };
        (made.len() == edits.len() && edits.iter().all(is_made))
            .then(|| Commit { id: tip.clone(), tree: tree.clone() })
    }
}

fn has_trailer(message: &str, key: &str, value: &str) -> bool {
    message.lines().any(|line| line.strip_prefix(key).map(str::trim) == Some(value))
}

/// The parent of a commit, if the bot made it on that very one.
pub fn built_on(TipCommit { parents, message, .. }: &TipCommit) -> Option<&ObjectId> {
    parents
        .first()
        .filter(|parent| parents.len() == 1 && has_trailer(message, BASE_TRAILER, parent))
}

/// Whether the branch has a commit with this owner's hash.
pub fn is_owned_by(comparison: &Comparison, owner: &str) -> bool {
    comparison.messages.iter().any(|message| has_trailer(message, OWNER_TRAILER, owner))
}

/// Names the digests that a commit was made for: its checks vouch for those and no others.
pub fn receipt_trailer<'a>(receipts: impl Iterator<Item = &'a str>) -> String {
    let all = Vec::from_iter(BTreeSet::from_iter(receipts.map(hashes))).join(" ");
    if all.is_empty() { all } else { format!("\n{CHECKED_TRAILER}{all}") }
}

fn receipts(message: &str) -> Vec<String> {
    let all = message.lines().filter_map(|line| line.strip_prefix(CHECKED_TRAILER));
    all.flat_map(str::split_whitespace).filter(|word| is_receipt(word)).map(str::to_owned).collect()
}

/// Whether `branch` is that of an automation of this name, on any base and path.
pub fn is_for(branch: &str, namespace: &str, name: &str) -> bool {
    let sample = name_of(["", namespace, name, ""]);
    branch.rsplit_once('-').map(|(slug, _)| slug) == sample.rsplit_once('-').map(|(slug, _)| slug)
}

pub fn branch_name(automation: &Automation) -> String {
    name_on(automation.base.as_deref().unwrap_or_default(), automation)
}

pub fn name_on(base: &str, automation: &Automation) -> String {
    name_of([base, automation.namespace(), automation.name(), &automation.path])
}

fn name_of(identity: [&str; 4]) -> String {
    let [_, namespace, name, _] = identity;
    let slug = slug(&format!("{namespace}-{name}"), MAX_SLUG);
    format!("{BRANCH_PREFIX}{slug}-{}", fingerprint(identity, 8))
}

/// Its letters and digits, with one dash between runs of them.
pub fn slug(text: &str, limit: usize) -> String {
    let words = text.to_ascii_lowercase();
    let words: Vec<_> =
        words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let mut slug = words.join("-");
    slug.truncate(limit);
    slug.trim_end_matches('-').to_owned()
}

/// `message` and the trailers, as the commit holds them. A template wrote it, so its control
/// characters are spelt out, and a line that could pass for one of the trailers is quoted.
pub fn with_trailers(
    message: &str,
    (branch, base_commit): (&str, &str),
    edits: &[FileEdit],
    owner: &str,
) -> String {
    let line = |line: &str| {
        let start = line.trim_start().get(..TRAILER_PREFIX.len());
        let poses = start.is_some_and(|start| start.eq_ignore_ascii_case(TRAILER_PREFIX));
        format!("{}{}\n", if poses && line.contains(':') { "> " } else { "" }, printable(line))
    };
    let message: String = message.trim_end_matches(['\r', '\n']).lines().map(line).collect();
    let hash =
        edits_hash(edits.iter().map(|e| (e.file.as_str(), e.old.as_bytes(), e.new.as_bytes())));
    format!(
        "{message}\n{BASE_TRAILER}{base_commit}\n{EDITS_TRAILER}{hash}\n{OWNER_TRAILER}{owner}\n\
         {BRANCH_TRAILER}{branch}"
    )
}

/// Hashes the paths and the removed and added lines, but no line number, so that it survives a
/// merge of the base or a rebase. No diff library takes part: its output could change between
/// releases, and every open branch would look edited.
fn edits_hash<'a>(files: impl Iterator<Item = (&'a str, &'a [u8], &'a [u8])>) -> String {
    let mut files: Vec<_> = files.collect();
    files.sort();
    let mut parts = Vec::new();
    for (file, old, new) in files {
        parts.push([b"file ", file.as_bytes()].concat());
        let [old, new] =
            [old, new].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        for (removed, added) in with_insertions(&old, &new).unwrap_or_else(|| differing(&old, &new))
        {
            parts.extend([[b"-", &removed[..]].concat(), [b"+", &added[..]].concat()]);
        }
    }
    fingerprint(parts, 32)
}

/// If lines were added: each line that one side has more often than the other. `None` also if the
/// rest are in another order.
fn with_insertions(old: &[&[u8]], new: &[&[u8]]) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut surplus = BTreeMap::<&[u8], isize>::new();
    old.iter().for_each(|line| *surplus.entry(line).or_default() -= 1);
    new.iter().for_each(|line| *surplus.entry(line).or_default() += 1);
    let [kept_old, kept_new] =
        [old, new].map(|lines| lines.iter().filter(|line| surplus[**line] == 0));
    let changed = surplus.iter().filter(|(_, count)| **count != 0);
    let changed = changed.map(|(line, count)| (count.to_string().into_bytes(), line.to_vec()));
    (new.len() > old.len() && kept_old.eq(kept_new)).then(|| changed.collect())
}

/// Line against line; or, if their number differs, all between the first and last difference.
fn differing(old: &[&[u8]], new: &[&[u8]]) -> Vec<(Vec<u8>, Vec<u8>)> {
    if old.len() == new.len() {
        return old
            .iter()
            .zip(new)
            .filter(|(a, b)| a != b)
            .map(|(a, b)| (a.to_vec(), b.to_vec()))
            .collect();
    }
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    vec![(old[..old.len() - end].concat(), new[..new.len() - end].concat())]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(old: &str, new: &str) -> String {
        edits_hash([("a.yaml", old.as_bytes(), new.as_bytes())].into_iter())
    }

    /// Open branches carry these. The values come from `sha256sum`, by the manual's description.
    #[test]
    fn stored_formats_stay_as_they_are() {
        assert_eq!(
            name_of(["main", "flux-system", "images", "apps"]),
            "imagebump/flux-system-images-a657811e"
        );
        assert_eq!(hash("a: 1\nb: 1\n", "a: 1\nb: 2\n"), "cafdc25af7294b35eb0d0602a906b6c3");
    }

    #[test]
    fn any_name_gives_a_valid_branch() {
        let name = name_of(["main", "", &"Wéb..X/".repeat(30), "."]);
        let slug = name.strip_prefix("imagebump/").unwrap();
        assert!(slug.starts_with("w-b-x-w-b-x-") && slug.len() <= MAX_SLUG + 9, "{name}");
    }

    #[test]
    fn the_hash_ignores_where_an_edit_is_and_nothing_else() {
        let plain = hash("tag: 1\n", "tag: 2\n");
        assert_eq!(plain, hash("more: 0\ntag: 1\n", "more: 0\ntag: 2\n"));
        for new in ["tag: 3\n", "tag: 2", "tag: 2\nmore: 0\n"] {
            assert_ne!(plain, hash("tag: 1\n", new), "{new}");
        }
        let inserted = hash("a: 1\nb: 1\nc: 1\n", "a: 2\nb: 1\nc: 1\nd: 1\n");
        assert_eq!(inserted, hash("a: 1\nb: 9\nc: 1\n", "a: 2\nb: 9\nc: 1\nd: 1\n"));
        for new in
            ["a: 2\nc: 1\nb: 1\nd: 1\n", "a: 2\nb: 2\nc: 1\nd: 1\n", "a: 2\nb: 1\nc: 1\nd: 2\n"]
        {
            assert_ne!(inserted, hash("a: 1\nb: 1\nc: 1\n", new), "{new}");
        }
    }
}
