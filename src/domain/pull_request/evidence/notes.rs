//! Picks the releases or commits that lie between two images.

use serde::{Deserialize, Serialize};

use crate::domain::policy::version;
use crate::domain::types::forge::{CommitRange, Release};
use crate::domain::types::text::shorten;

const MAX_RELEASES: usize = 10;
const MAX_COMMITS: usize = 30;
const MAX_NOTE: usize = 4_000;

/// Foreign text, newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notes {
    Releases { shown: Vec<Release>, total: usize },
    Commits(CommitRange),
}

impl Notes {
    /// Those after `from`, up to `to`. A release of another part of a repository, such as
    /// `chart-1.2.0`, does not count, and a prerelease only if it is `to`.
    pub fn of_releases(mut all: Vec<Release>, name: &str, [from, to]: [&str; 2]) -> Option<Self> {
        let (after, until) = (version(from)?, version(to)?);
        let is_between = |release: &Release| {
            let rest = release.tag.strip_prefix(name).unwrap_or(&release.tag);
            let rest = rest.trim_start_matches(['-', '/', '@', 'v']);
            let is_stable = !release.is_prerelease && !rest.contains('-');
            let is_goal = rest == to.trim_start_matches('v');
            let is_before = |number| number < until || (number == until && !is_prerelease(to));
            let is_within = version(rest).is_some_and(|number| after < number && is_before(number));
            rest.starts_with(|c: char| c.is_ascii_digit())
                && ((is_goal && from != to) || (is_stable && is_within))
        };
        all.retain(|release| !release.text.trim().is_empty() && is_between(release));
        let numbers = |release: &Release| version(&release.tag.replace(['/', '@'], "-"));
        all.sort_by_key(|release| std::cmp::Reverse(numbers(release)));
        let total = all.len();
        all.truncate(MAX_RELEASES);
        all.iter_mut().for_each(|release| release.text = shorten(&release.text, MAX_NOTE));
        (total > 0).then_some(Self::Releases { shown: all, total })
    }

    pub fn of_commits(mut commits: CommitRange) -> Option<Self> {
        commits.subjects.truncate(MAX_COMMITS);
        commits.subjects.iter_mut().for_each(|subject| *subject = shorten(subject, MAX_NOTE));
        (!commits.subjects.is_empty()).then_some(Self::Commits(commits))
    }
}

/// Other endings, such as `-alpine`, name a variant of the release.
fn is_prerelease(tag: &str) -> bool {
    ["-rc", "-alpha", "-beta", "-pre", "-dev"].iter().any(|ending| tag.contains(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(from: &str, to: &str) -> Vec<String> {
        let tags = "v1.0.0 v1.0.1 chart-1.0.2 web/v1.0.3 v1.1.0-rc.1 v1.1.0 v1.2.0".split(' ');
        let release =
            |tag: &str| Release { tag: tag.to_owned(), text: "x".into(), is_prerelease: false };
        match Notes::of_releases(tags.map(release).collect(), "web", [from, to]) {
            Some(Notes::Releases { shown, .. }) => {
                shown.into_iter().map(|release| release.tag).collect()
            }
            _ => Vec::new(),
        }
    }

    #[test]
    fn releases_count_after_the_old_version_and_up_to_the_new() {
        assert_eq!(between("1.0.0-alpine", "1.1.0-alpine"), ["v1.1.0", "web/v1.0.3", "v1.0.1"]);
        assert_eq!(between("1.0.3", "1.1.0-rc.1"), ["v1.1.0-rc.1"]);
        assert_eq!(between("1.1.0-rc.1", "1.1.0"), ["v1.1.0"]);
        assert!(between("1.1.0", "1.1.0").is_empty());
    }
}
