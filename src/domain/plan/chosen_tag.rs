//! The tag that one policy chooses from a listing, and the other candidates.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use crate::domain::catalog::ResolvedPolicy;
use crate::domain::policy::{Policy, Rule};
use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::registry::TagListing;
use crate::domain::types::text::count;

/// How many tags are asked whether a stale digest is theirs.
const RECENT: usize = 10;

#[derive(Clone)]
pub struct ChosenTag {
    pub(super) tag: String,
    pub(super) listed: Arc<[String]>,
    /// All the tags, even if only some may be chosen.
    pub(super) all: Arc<[String]>,
    /// These are worked out only if they are needed.
    recent: OnceLock<Vec<String>>,
    runners_up: OnceLock<Vec<String>>,
    by_version: OnceLock<BTreeMap<String, String>>,
}

impl ChosenTag {
    pub fn new(resolved: &ResolvedPolicy, listing: &TagListing) -> Result<Self, Diagnostic> {
        let unasked = (!resolved.policy.needs_listing()).then(|| Ok(Arc::default()));
        let mut listed = unasked.unwrap_or_else(|| listing.clone()).map_err(|problem| {
            let subject = format!("cannot list the tags of `{}`", resolved.image_as_written);
            let problem =
                resolved.provider.into_iter().fold(problem, |problem, cloud| cloud.advise(problem));
            problem.about(subject).at(Code::Registry, &resolved.repository_location)
        })?;
        // A followed value never goes back, even if its tag is gone.
        if let Some(rule) = resolved.policy.form().filter(|rule| !listed.contains(&rule.tag)) {
            listed = listed.iter().chain([&rule.tag]).cloned().collect();
        }
        if let Rule::Newest(times) = &resolved.policy.rule
            && let Some((tag, problem)) = times.gaps().next()
        {
            let others = match times.gaps().count() - 1 {
                0 => String::new(),
                more => format!(" and of {}", count(more, "more tag")),
            };
            let subject = format!(
                "the creation time of `{}:{tag}`{others} is unknown",
                resolved.image_as_written
            );
            return Err(problem.clone().about(subject).at(Code::UnknownTime, &resolved.location));
        }
        let tag = resolved.policy.choose(&listed).map_err(|problem| {
            let subject = format!("{} for `{}`", resolved.title(), resolved.image_as_written);
            problem.about(subject).at(Code::NoCandidate, &resolved.location)
        })?;
        let (recent, runners_up, by_version) = Default::default();
        Ok(Self {
            tag: tag.to_owned(),
            all: listed.clone(),
            listed,
            recent,
            runners_up,
            by_version,
        })
    }

    /// The same choice, which was made among some of `all`.
    pub(super) fn among(self, all: Arc<[String]>) -> Self {
        Self { all, ..self }
    }

    /// The best few candidates.
    pub(super) fn recent(&self, policy: &Policy) -> &[String] {
        let best = || policy.rank(&self.all).into_iter().take(RECENT).map(str::to_owned).collect();
        self.recent.get_or_init(best)
    }

    /// The other candidates, best first.
    pub(super) fn runners_up(&self, policy: &Policy) -> &[String] {
        self.runners_up.get_or_init(|| {
            let others = policy.rank(&self.listed).into_iter().filter(|tag| *tag != self.tag);
            others.map(str::to_owned).collect()
        })
    }

    /// The best candidate with this [`Policy::version`].
    pub(super) fn of_version(&self, policy: &Policy, version: &str) -> Option<&str> {
        let all = self.by_version.get_or_init(|| {
            let worst_first = self.runners_up(policy).iter().rev().chain([&self.tag]);
            worst_first.map(|tag| (policy.version(tag), tag.clone())).collect()
        });
        all.get(version).map(String::as_str)
    }
}
