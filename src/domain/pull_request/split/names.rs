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
const MAJOR: &str = "major";
const MINOR: &str = "minor";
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
    ends_in_hash(main)
        && part.is_none_or(|part| [MAJOR, MINOR].contains(&part) || ends_in_hash(part))
}

/// The branch on which `split` wants a change of this kind.
pub fn branch_for(main: &str, split: Split, image: Option<&Image>, kind: BumpKind) -> String {
    let size = match kind {
        BumpKind::Major | BumpKind::Downgrade if split.by_major => Some(MAJOR),
        BumpKind::Minor if split.by_minor => Some(MINOR),
        _ => None,
    };
    let of_image = image.filter(|_| split.by_image).map(|image @ Image { host, path, .. }| {
        let size_text = size.map(|size| format!("-{size}")).unwrap_or_default();
        let slug = branch::slug(image.name(), MAX_IMAGE_SLUG - size_text.len());
        format!(
            "{slug}{size_text}-{}",
            fingerprint([host.as_str(), path].into_iter().chain(size), 8)
        )
    });
    let part = of_image.as_deref().or(size);
    part.map_or_else(|| main.to_owned(), |part| format!("{main}{SEPARATOR}{part}"))
}

/// For each policy that has changes, the branch on which `split` wants them. A policy's values are
/// never parted, and neither are those that move `together`.
pub fn branch_for_policy<'a>(
    main: &str,
    split: Split,
    due: &[Change<'a>],
) -> BTreeMap<&'a str, String> {
    let (mut units, mut unit_of) = (BTreeMap::<_, Vec<Change<'a>>>::new(), BTreeMap::new());
    let by_policy = grouped(due.iter().cloned(), |change| change.target.policy_name.as_str());
    for (position, mut changes) in by_policy.into_values().enumerate() {
        let joined: BTreeSet<usize> =
            changes.iter().filter_map(|change| unit_of.get(&change.together?).copied()).collect();
        let unit = joined.first().copied().unwrap_or(position);
        for other in joined.iter().skip(1) {
            changes.extend(units.remove(other).unwrap_or_default());
        }
        unit_of.extend(changes.iter().filter_map(|change| Some((change.together?, unit))));
        units.entry(unit).or_default().extend(changes);
    }
    let mut branch_for_policy = BTreeMap::new();
    for changes in units.into_values() {
        let image = changes.iter().filter_map(|change| Some(&change.policy?.image)).min();
        let kind = split.by_major.then(|| gravest(&changes)).flatten();
        let branch = branch_for(main, split, image, kind.unwrap_or(BumpKind::Digest));
        branch_for_policy.extend(
            changes.iter().map(|change| (change.target.policy_name.as_str(), branch.clone())),
        );
    }
    branch_for_policy
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::settings::RepositorySettings;

    /// Open pull requests have these. The hash comes from `sha256sum`, by the manual's description.
    #[test]
    fn stored_formats_stay_as_they_are() {
        let (main, image) = ("imagebump/a-a657811e", Image::parse("ghcr.io/acme/web__ui").unwrap());
        for (words, kind, part) in [
            ("major", BumpKind::Major, "--major"),
            ("major", BumpKind::Minor, ""),
            ("kind", BumpKind::Patch, ""),
            ("kind", BumpKind::Minor, "--minor"),
            ("kind", BumpKind::Downgrade, "--major"),
            ("image", BumpKind::Major, "--web-ui-8dc82366"),
            ("[kind, image]", BumpKind::Patch, "--web-ui-8dc82366"),
            ("[kind, image]", BumpKind::Minor, "--web-ui-minor-c5af9fd8"),
        ] {
            let root = crate::domain::settings::document("", format!("split: {words}").as_bytes());
            let settings: RepositorySettings =
                crate::domain::settings::parse(&root.unwrap(), "").unwrap();
            let split = settings.layers().of("ns/a", ".").split.unwrap();
            let name = branch_for(main, split, Some(&image), kind);
            assert_eq!(name, format!("{main}{part}"));
            assert!(belongs(&name, main));
        }
        assert!(!belongs("imagebump/a-a657811e--backup", main));
    }
}
