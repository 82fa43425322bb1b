//! A cloud whose identity can log in to its registries.

use schemars::JsonSchema;
use serde::Deserialize;

use super::diagnostic::{Problem, ProblemKind};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CloudProvider {
    Aws,
    Gcp,
    Azure,
}

impl CloudProvider {
    /// Reads an ImageRepository's `provider`. It is `None` for `generic`.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Aws, Self::Gcp, Self::Azure].into_iter().find(|cloud| cloud.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::Gcp => "gcp",
            Self::Azure => "azure",
        }
    }

    /// Points to `login`, if the problem is a refusal for want of one. That is all that `provider`
    /// does: anyone can own a host in a cloud, so a repository must not send a token to it.
    pub fn advise(self, problem: Problem) -> Problem {
        let ProblemKind::NoRegistryLogin { how_to_log_in } = &problem.kind else { return problem };
        let name = self.name();
        let remedy = format!(
            "`provider: {name}` does not log in by itself: the operator sets `login: {name}` for \
             this host under `registries` in `--config`; or {how_to_log_in}"
        );
        Problem::new(problem.cause, remedy)
    }
}
