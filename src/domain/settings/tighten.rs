//! Settings that another repository sets for the automations that it supplies. The served
//! repository can only tighten them.

use super::Options;
use super::gates::{HumanDuration, Signer, Together, Verify};
use super::layers::{Layer, Names};

/// The enforced one, the own one, or what `both` makes of the two.
fn join<T: Clone>(own: &mut Option<T>, enforced: &Option<T>, both: impl FnOnce(T, T) -> T) {
    *own = match (own.take(), enforced.clone()) {
        (Some(own), Some(enforced)) => Some(both(own, enforced)),
        (own, enforced) => enforced.or(own),
    };
}

impl Options {
    pub fn enforce(&mut self, enforced: &Self) {
        // Taken apart, so that a new key cannot be forgotten here.
        let Self {
            labels,
            reviewers,
            assignees,
            draft,
            split,
            auto_merge,
            auto_merge_without_checks,
            merge_method,
            window: _,
            time_zone: _,
            ignore,
            platforms,
            minimum_age,
            promote_from,
            soak,
            together,
            verify,
        } = enforced;
        let all = |own: Names, other: Names| Names(&own.0 | &other.0);
        join(&mut self.labels, labels, all);
        join(&mut self.reviewers, reviewers, all);
        join(&mut self.assignees, assignees, all);
        join(&mut self.draft, draft, |own, other| own || other);
        join(&mut self.split, split, |_, other| other);
        join(&mut self.auto_merge, auto_merge, |own, other| own.within(&other));
        join(&mut self.auto_merge_without_checks, auto_merge_without_checks, |a, b| a && b);
        join(&mut self.merge_method, merge_method, |_, other| other);
        self.add_window(enforced);
        self.ignore.override_with(ignore);
        join(&mut self.platforms, platforms, |own, other| own.and(&other));
        let longer = |own: HumanDuration, other: HumanDuration| {
            if own.length > other.length { own } else { other }
        };
        join(&mut self.minimum_age, minimum_age, longer);
        join(&mut self.soak, soak, longer);
        join(&mut self.promote_from, promote_from, |own, it| if it.0.is_some() { it } else { own });
        join(&mut self.together, together, |own, other| Together([own.0, other.0].concat()));
        join(&mut self.verify, verify, |Verify(mut all), Verify(more)| {
            let level = all.iter().map(|signer| signer.level + 1).max().unwrap_or_default();
            all.extend(more.into_iter().map(|signer| Signer { level, ..signer }));
            Verify(all)
        });
    }
}
