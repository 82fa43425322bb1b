//! The words for why a value stays: whose it is, the cause and the way out.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::types::{Catalog, SkipReason, Target};
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::reason::UnknownReason;
use crate::domain::types::text::regex;

impl Catalog {
    /// Why a target stays whatever the registry has, if it does.
    pub fn why_skipped(&self, target: &Target) -> Option<String> {
        Some(self.skip_text(target, target.skip_reason?, target.skip_cause.as_deref()))
    }

    /// `behind` is the diagnostic that led to `reason`. An error's own cause and remedy are more
    /// exact than those of the reason, so they are passed on.
    pub fn skip_text(
        &self,
        target: &Target,
        reason: SkipReason,
        behind: Option<&Diagnostic>,
    ) -> String {
        use UnknownReason::{PolicyFailed, UnverifiedEdit};
        static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"\{(\w+)\}"));
        let name = |found: &Captures<'_>| {
            if &found[1] == "terms" {
                return self.ignore_rule(target).map(|rule| rule.terms()).unwrap_or_default();
            }
            let name = match &found[1] {
                "image" => target.policy.map(|id| &self.policies[id].image_as_written),
                "automation" => target.automations.first().map(|&id| &self.automations[id].title),
                "settings" => behind.and_then(|note| note.file.as_ref()),
                _ => None,
            };
            name.unwrap_or(&target.policy_name).clone()
        };
        let templates = match reason {
            SkipReason::Held(reason) => reason.templates(),
            SkipReason::Unknown(reason) => reason.templates(),
        };
        let [cause, remedy] = templates.map(|template| NAME.replace_all(template, &name));
        match (reason, behind) {
            (SkipReason::Unknown(PolicyFailed | UnverifiedEdit), Some(error)) => {
                format!("{}; {}", error.problem.cause, error.problem.remedy)
            }
            (SkipReason::Unknown(_), Some(error)) => {
                let place =
                    error.place().map(|place| format!(" (see {place})")).unwrap_or_default();
                let Problem { cause: detail, remedy, .. } = &error.problem;
                format!("{cause}{place}: {detail}; {remedy}")
            }
            _ => format!("{cause}; {remedy}"),
        }
    }
}
