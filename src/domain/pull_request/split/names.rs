//! The names of an automation's branches, and which bumps belong on each.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::plan::Change;
use crate::domain::policy::BumpKind;
use crate::domain::pull_request::branch;
use crate::domain::pull_request::evidence::gravest;
use crate::domain::settings::Split;
use crate::domain::types::collections::grouped;
use crate::domain::types::git::{ObjectId, Refs};
use crate::domain::types::image::Image;
use crate::domain::types::text::fingerprint;

/// No automation's own branch has it.
const SEPARATOR: &str = "--";
pub const MAJOR: &str = "major";
const MAX_IMAGE_SLUG: usize = 40;

/// The automation's own branch, and what follows it in the name of one that was split off.
pub fn parts(branch: &str) -> (&str, Option<&str>) {
    branch.split_once(SEPARATOR).map_or((branch, None), |(main, part)| (main, Some(part)))
}

/// The word by which a title tells a branch that was split off.
pub fn word(branch: &str) -> Option<&str> {
    let part = parts(branch).1?;
    let word = part.rsplit_once('-').map_or(part, |(slug, _)| slug);
    (word.len() <= MAX_IMAGE_SLUG && word == branch::slug(word, MAX_IMAGE_SLUG)).then_some(word)
}

/// The branches that exist of the automation whose own branch is `main`.
pub fn branches<'a>(refs: &'a Refs, main: &str) -> Vec<(&'a String, &'a ObjectId)> {
    refs.branches.iter().filter(|(name, _)| belongs(name, main)).collect()
}

/// Not every name that starts like one: `BRANCH--backup` is a person's.
pub fn belongs(branch: &str, main: &str) -> bool {
    parts(branch).0 == main && is_well_formed(branch)
}

/// Whether the bot could have given a branch this name.
pub fn is_well_formed(branch: &str) -> bool {
    let is_hash = |text: &str| text.len() == 8 && text.bytes().all(|b| b.is_ascii_hexdigit());
    let ends_in_hash = |name: &str| name.rsplit('-').next().is_some_and(is_hash);
    let (main, part) = parts(branch);
    ends_in_hash(main) && part.is_none_or(|part| part == MAJOR || ends_in_hash(part))
}

pub fn for_major(main: &str) -> String {
    format!("{main}{SEPARATOR}{MAJOR}")
}

pub fn for_image(main: &str, Image { host, path }: &Image) -> String {
    let slug = branch::slug(path.rsplit('/').next().unwrap_or_default(), MAX_IMAGE_SLUG);
    format!("{main}{SEPARATOR}{slug}-{}", fingerprint([host, path], 8))
}

/// For each policy that has changes, the branch on which `split` wants them. A policy's values are
/// never parted, and neither are those that move `together`.
pub fn branch_for_policy<'a>(
    main: &str,
    split: Split,
    due: &[Change<'a>],
) -> BTreeMap<&'a str, String> {
    let mut units: Vec<(BTreeSet<usize>, Vec<Change<'a>>)> = Vec::new();
    for mut changes in
        grouped(due.iter().cloned(), |change| change.target.policy_name.as_str()).into_values()
    {
        let mut groups: BTreeSet<_> = changes.iter().filter_map(|change| change.together).collect();
        while let Some(index) = units.iter().position(|(other, _)| !other.is_disjoint(&groups)) {
            let (other, more) = units.swap_remove(index);
            groups.extend(other);
            changes.extend(more);
        }
        units.push((groups, changes));
    }
    let mut branch_for_policy = BTreeMap::new();
    for (_, changes) in units {
        let image = changes.iter().filter_map(|change| Some(&change.policy?.image)).min();
        let branch = match (split, image) {
            (Split::Major, _) if gravest(&changes) >= Some(BumpKind::Major) => for_major(main),
            (Split::Image, Some(image)) => for_image(main, image),
            _ => main.to_owned(),
        };
        branch_for_policy.extend(
            changes.iter().map(|change| (change.target.policy_name.as_str(), branch.clone())),
        );
    }
    branch_for_policy
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Open pull requests have these. The hash comes from `sha256sum`, by the manual's description.
    #[test]
    fn stored_formats_stay_as_they_are() {
        let (main, image) = ("imagebump/a-a657811e", Image::parse("ghcr.io/acme/web__ui").unwrap());
        assert_eq!(for_major(main), "imagebump/a-a657811e--major");
        assert_eq!(for_image(main, &image), "imagebump/a-a657811e--web-ui-8dc82366");
        assert!(belongs(&for_image(main, &image), main) && belongs(main, main));
        assert!(!belongs("imagebump/a-a657811e--backup", main));
    }
}
