//! What each step of a policy does to a listing.
//!
//! It sorts tags with `Policy::sift` and ranks them with `Policy::pick`, as `Policy::choose` does.

use serde::Serialize;

use super::hints::Hint;
use super::{Loss, Policy, Rule, hints};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::count;
use crate::go::semver::Version;

const EXAMPLES: usize = 3;
const BEST: usize = 5;

/// Each listed tag is in exactly one of the groups.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Funnel {
    pub listed: usize,
    pub excluded: FunnelStep,
    pub filtered_out: FunnelStep,
    pub unparsable: FunnelStep,
    pub out_of_range: FunnelStep,
    /// Its examples are the best, in order.
    pub candidates: FunnelStep,
    pub winner: Option<String>,
    /// What would give a winner, or a newer one.
    pub hints: Vec<Hint>,
}

#[derive(Debug, Serialize)]
pub struct FunnelStep {
    pub count: usize,
    pub examples: Vec<String>,
}

/// A listing, by where each tag ends up.
pub struct Sifted<'a> {
    pub policy: &'a Policy,
    pub tags: &'a [String],
    pub candidates: Vec<&'a str>,
    pub winner: Option<&'a str>,
    lost: [Vec<&'a str>; 4],
}

impl<'a> Sifted<'a> {
    fn new(policy: &'a Policy, tags: &'a [String], winner: Option<&'a str>) -> Self {
        let mut sifted =
            Self { policy, tags, winner, candidates: Vec::new(), lost: Default::default() };
        for tag in tags {
            match policy.sift(tag) {
                Ok(_) => sifted.candidates.push(tag),
                Err(loss) => sifted.lost[loss as usize].push(tag),
            }
        }
        sifted
    }

    pub fn lost(&self, loss: Loss) -> &[&'a str] {
        &self.lost[loss as usize]
    }

    /// The tags that pass the exclusions and the filter.
    pub fn matching(&self) -> impl Iterator<Item = &'a str> {
        let late = self.lost(Loss::Unparsable).iter().chain(self.lost(Loss::OutOfRange));
        self.candidates.iter().chain(late).copied()
    }

    /// The newest versions, then the greatest other tags, whatever the order of the listing.
    pub fn examples(&self, loss: Loss) -> Vec<&'a str> {
        let version = |tag| Version::of_tag(self.policy.value(tag).as_deref().unwrap_or(tag));
        let mut keyed: Vec<_> = self.lost(loss).iter().map(|&tag| (version(tag), tag)).collect();
        if keyed.len() > EXAMPLES {
            keyed.select_nth_unstable_by(EXAMPLES, |a, b| b.cmp(a));
            keyed.truncate(EXAMPLES);
        }
        keyed.sort_unstable();
        keyed.into_iter().rev().map(|(_, tag)| tag).collect()
    }

    /// Each is the candidate that would win without those before it.
    fn best(&self) -> Vec<&'a str> {
        let mut best = Vec::new();
        while best.len() < BEST {
            let rest = self.candidates.iter().copied().filter(|tag| !best.contains(tag));
            let Some(next) = self.policy.pick(rest) else { break };
            best.push(next);
        }
        best
    }

    /// The step that left no winner, and the usual cure for that step.
    fn dead_end(&self) -> Problem {
        let tags = count(self.tags.len(), "tag");
        let word = self.examples(Loss::Unparsable).first().copied();
        match (&self.policy.filter, &self.policy.rule, word) {
            (filter, rule, _) if self.policy.is_flux_v1() => {
                let wanted = filter
                    .as_ref()
                    .map_or_else(|| rule.to_string(), |filter| format!("`{}`", filter.pattern));
                Problem::new(
                    format!("none of the {tags} matches {wanted}"),
                    "correct the filter or push a matching tag; only `glob:latest` matches `latest`",
                )
            }
            _ if self.tags.is_empty() => Problem::new(
                "the registry lists no tags",
                "push an image, or correct the ImageRepository's `image`",
            ),
            _ if self.lost(Loss::Excluded).len() == self.tags.len() => Problem::new(
                format!("`exclusionList` leaves none of the {tags}"),
                "narrow the ImageRepository's `exclusionList`",
            ),
            (Some(filter), ..) if self.matching().next().is_none() => Problem::new(
                format!("none of the {tags} matches `{}`", filter.pattern),
                "correct `filterTags.pattern`, or push a matching tag",
            ),
            (_, Rule::Numerical(_), Some(tag)) => Problem::new(
                format!(
                    "the tag `{tag}` gives `{}`, which is not a number",
                    self.policy.value(tag).unwrap_or_default()
                ),
                "set `filterTags.pattern` and `extract` so that every matching tag gives a number",
            ),
            (_, rule, _) => Problem::new(
                format!("none of the {tags} satisfies {rule}"),
                "widen the range or push a matching tag; a version needs three parts, \
                 and a prerelease needs `-0` in the range",
            ),
        }
    }
}

impl Policy {
    pub fn funnel(&self, tags: &[String]) -> Funnel {
        let sifted = Sifted::new(self, tags, self.pick(tags.iter().map(String::as_str)));
        let group = |count, examples: Vec<&str>| FunnelStep {
            count,
            examples: examples.into_iter().map(str::to_owned).collect(),
        };
        let lost = |loss| group(sifted.lost(loss).len(), sifted.examples(loss));
        Funnel {
            listed: tags.len(),
            excluded: lost(Loss::Excluded),
            filtered_out: lost(Loss::FilteredOut),
            unparsable: lost(Loss::Unparsable),
            out_of_range: lost(Loss::OutOfRange),
            candidates: group(sifted.candidates.len(), sifted.best()),
            winner: sifted.winner.map(str::to_owned),
            hints: hints::find(&sifted).collect(),
        }
    }

    /// For a listing of which the policy picks nothing.
    pub(super) fn why_none(&self, tags: &[String]) -> Problem {
        let sifted = Sifted::new(self, tags, None);
        let mut problem = sifted.dead_end();
        if let Some(hint) = hints::find(&sifted).find(|hint| hint.would_win.is_some()) {
            problem.remedy = hint.remedy;
        }
        problem
    }
}
