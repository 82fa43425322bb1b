//! The order in which a pass serves its repositories. Those that a rate limit has kept waiting go
//! first, so that a quota that is too small for all does not always fail the same ones.

use super::pass::Pass;
use crate::config::RepoConfig;
use crate::domain::report::Report;
use crate::sys::retry::RateLimits;

pub struct ServingOrder<'a> {
    repositories: &'a [&'a RepoConfig],
    limits: &'a RateLimits,
    /// Each repository's place in the order, by its position.
    places: Vec<usize>,
    /// The position of the first, if no limit kept it from using its turn.
    leader: Option<usize>,
}

fn name(repository: &RepoConfig) -> String {
    format!("{}@{}", repository.key, repository.branch.as_deref().unwrap_or_default())
}

impl<'a> ServingOrder<'a> {
    /// Orders those at the positions `due`.
    pub fn new(
        pass: &'a Pass,
        repositories: &'a [&'a RepoConfig],
        due: impl Iterator<Item = usize>,
    ) -> Self {
        let limits = pass.http.retries().rate_limits();
        let mut positions = Vec::from_iter(due);
        positions.sort_by_cached_key(|&position| {
            let repository = repositories[position];
            let since = limits.waiting_since(&name(repository));
            // Those that may have to wait for another repository go last.
            (since.is_none(), since, !repository.policy_repos.is_empty())
        });
        let may_start = |first: &usize| pass.check_access(repositories[*first]).is_ok();
        let leader = positions.first().copied().filter(may_start);
        let mut places = vec![0; repositories.len()];
        for (place, position) in positions.into_iter().enumerate() {
            places[position] = place;
        }
        Self { repositories, limits, places, leader }
    }

    /// Sorts items that each start with a repository's position.
    pub fn sort<T>(&self, mut items: Vec<(usize, T)>) -> Vec<(usize, T)> {
        items.sort_by_key(|(position, _)| self.places[*position]);
        items
    }

    /// Notes whether a limit cut a repository's pass short. If even the first place was not enough
    /// for it, it goes behind the others that wait, which it would otherwise starve.
    pub fn record(&self, position: usize, report: &Report) {
        let name = name(self.repositories[position]);
        let is_limited = report.diagnostics.iter().any(|one| one.problem.limited_until().is_some());
        let was_waiting = self.limits.waiting_since(&name).is_some();
        if is_limited != was_waiting || (is_limited && self.leader == Some(position)) {
            self.limits.set_waiting(&name, is_limited);
        }
    }
}
