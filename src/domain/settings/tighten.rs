//! Settings that the operator enforces, or another repository for the automations that it supplies.
//! The served repository can only tighten them.

use super::layers::{Layer, Names, join};
use super::{Options, tighten_gates};
use crate::domain::gates::min_age::TrustBuildTime;

impl Options {
    pub fn enforce(&mut self, enforced: &Self) {
        // Taken apart, so that a new key cannot be forgotten here.
        let Self {
            labels,
            reviewers,
            assignees,
            draft,
            split,
            max_open,
            title_prefix,
            auto_merge,
            auto_merge_without_checks,
            merge_method,
            window: _,
            freeze,
            time_zone,
            ignore,
            gates,
        } = enforced;
        let all = |served: Names, enforced: Names| Names(&served.0 | &enforced.0);
        join(&mut self.labels, labels, all);
        join(&mut self.reviewers, reviewers, all);
        join(&mut self.assignees, assignees, all);
        join(&mut self.draft, draft, |served, enforced| served || enforced);
        join(&mut self.split, split, |_, enforced| enforced);
        join(&mut self.max_open, max_open, |served, enforced| served.and(enforced));
        join(&mut self.title_prefix, title_prefix, |_, enforced| enforced);
        join(&mut self.auto_merge, auto_merge, |served, enforced| served.within(&enforced));
        join(&mut self.auto_merge_without_checks, auto_merge_without_checks, |a, b| a && b);
        join(&mut self.merge_method, merge_method, |_, enforced| enforced);
        // Before the window takes the enforced time zone.
        self.add_freeze(freeze.as_ref(), *time_zone);
        self.add_window(enforced);
        self.ignore.override_with(ignore);
        TrustBuildTime::weigh(&mut self.gates, gates);
        tighten_gates(&mut self.gates, gates);
    }
}
