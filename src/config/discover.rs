//! `discover`: an entry that stands for the repositories of an organisation or group.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::{RepoLocation, UrlError};
use super::operator::RepoEntry;
use super::tokens::Access;
use super::{Keys, RepoConfig};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::glob::Glob;
use crate::domain::types::text::or_list;
use crate::forge::{EVERY_REPOSITORY, FORGES, ForgeAddress, RepoSummary};

/// Which of the owner's repositories to serve. Archived ones never are.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map of `topic`, `names` and `forks`, or `{}`")]
pub struct Discover {
    /// Serves only the repositories that have this topic.
    pub topic: Option<String>,
    /// Serves only the repositories whose name matches one of these patterns, such as `fleet-*`. A
    /// pattern that starts with `!` leaves its matches out. Letter case does not count.
    #[serde(default)]
    names: Vec<NamePattern>,
    /// Whether forks are served too. Default: `false`.
    #[serde(default)]
    forks: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
struct NamePattern {
    glob: Glob,
    excludes: bool,
}

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let pattern = written.trim().trim_start_matches('!').to_lowercase();
        if pattern.is_empty() {
            return Err("a pattern is blank; quote one that starts with `!`".to_owned());
        }
        Ok(Self { glob: Glob::new(&pattern, &written)?, excludes: written.trim().starts_with('!') })
    }
}

impl Discover {
    pub fn count(&self, listing: &[RepoSummary]) -> usize {
        listing.iter().filter(|listed| self.picks(listed)).count()
    }

    fn picks(&self, RepoSummary { path, topics, is_fork }: &RepoSummary) -> bool {
        let path = path.to_lowercase();
        let name = path.rsplit('/').next().unwrap_or(&path);
        let matches =
            |pattern: &NamePattern| pattern.glob.matches(&path) || pattern.glob.matches(name);
        let (out, within): (Vec<_>, Vec<_>) =
            self.names.iter().partition(|pattern| pattern.excludes);
        self.topic.iter().all(|topic| topics.iter().any(|has| has.eq_ignore_ascii_case(topic)))
            && (within.is_empty() || within.into_iter().any(matches))
            && !out.into_iter().any(matches)
            && (self.forks || !is_fork)
    }
}

/// An entry that discovers is located as if it named the repository `*` of its owner.
pub fn locate(entry: &RepoEntry, folder: &Path) -> Result<RepoLocation, Problem> {
    if entry.discover.is_none() {
        return RepoLocation::of(entry, folder);
    }
    let url = format!("{}/{EVERY_REPOSITORY}", entry.url.trim().trim_end_matches('/'));
    let forges = or_list(FORGES.iter().map(|forge| format!("`{}`", forge.info().name)));
    let remedy = format!("write `url` as `https://HOST/OWNER`, on a {forges} forge");
    match RepoLocation::at(&url, entry, folder) {
        Ok(location) if location.forge.is_some() => Ok(location),
        Ok(_) => Err(Problem::new("`discover` needs a forge's API", remedy)),
        Err(UrlError::NoUrl | UrlError::NoProject) => {
            Err(Problem::new("`discover` needs the URL of an organisation or group", remedy))
        }
        Err(error) => Err(error.into()),
    }
}

impl RepoConfig {
    /// A repository that `owner` lists, with this entry's settings, if this entry picks it.
    pub fn pick(&self, owner: &Self, listed: &RepoSummary) -> Option<Self> {
        let whole = format!("{}{}", owner.key.strip_suffix(EVERY_REPOSITORY)?, listed.path);
        let prefix = self.key.strip_suffix(EVERY_REPOSITORY)?;
        let (_, path) = whole
            .split_at_checked(prefix.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))?;
        let listed = RepoSummary { path: path.to_owned(), ..listed.clone() };
        self.discover.as_ref()?.picks(&listed).then(|| self.member(path))
    }

    /// Its URL is made from the operator's, so the forge's reply cannot send a token elsewhere.
    fn member(&self, path: &str) -> Self {
        let below = |owner: &str| format!("{}{path}", owner.trim_end_matches(EVERY_REPOSITORY));
        let forge = self
            .forge
            .as_ref()
            .map(|address| ForgeAddress { project: below(&address.project), ..address.clone() });
        let project = forge.as_ref().map_or("", |address| &address.project);
        let for_member = |Access { credential, user }| Access {
            credential: credential.for_serving(project),
            user,
        };
        let key = below(&self.key).to_lowercase();
        let is_itself = |policy_repo: &&Self| {
            policy_repo.key == key
                && (policy_repo.branch.is_none() || policy_repo.branch == self.branch)
        };
        Self {
            url: format!("{}/{path}", self.url.trim().trim_end_matches('/')),
            git_url: below(&self.git_url) + ".git",
            policy_repos: self
                .policy_repos
                .iter()
                .filter(|policy_repo| !is_itself(policy_repo))
                .cloned()
                .collect(),
            keys: self.keys.clone().map(|keys| {
                Keys { access: keys.access.clone().map(for_member), ..Keys::clone(&keys) }.into()
            }),
            discover: None,
            forge: forge.clone(),
            key: key.clone(),
            ..self.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_names_no_owner_is_refused_in_the_terms_of_discovery() {
        for (url, cause) in [
            ("https://github.com", "`discover` needs the URL"),
            ("acme", "`discover` needs the URL"),
            ("file:///acme", "`discover` needs a forge's API"),
            ("https://h.test/acme", "the forge at h.test is not known"),
        ] {
            let discover = Some(Discover::default());
            let entry = RepoEntry { url: url.to_owned(), discover, ..RepoEntry::default() };
            let problem = locate(&entry, Path::new("")).unwrap_err();
            assert!(problem.cause.starts_with(cause), "{url}: {problem:?}");
        }
    }

    #[test]
    fn a_repository_needs_the_topic_and_a_name_that_fits() {
        let all = ["Fleet-A", "fleet-old", "edge/fleet-b", "edge/site", "web"];
        for (filter, expected) in [
            ("{}", &all[..]),
            ("{topic: GitOps}", &all[..4]),
            ("{names: ['fleet-*']}", &all[..3]),
            ("{names: ['fleet-*', '!*-old', web]}", &["Fleet-A", "edge/fleet-b", "web"]),
            ("{names: ['!edge'], topic: gitops}", &all[..2]),
            ("{names: ['edge/*']}", &all[2..4]),
        ] {
            let discover: Discover = serde_yaml::from_str(filter).unwrap();
            let picks = |path: &&str| {
                let topics = vec![if *path == "web" { "site" } else { "gitops" }.to_owned()];
                discover.picks(&RepoSummary { path: (*path).to_owned(), topics, is_fork: false })
            };
            assert_eq!(all.into_iter().filter(picks).collect::<Vec<_>>(), expected, "{filter}");
        }
    }
}
