//! An ImageRepository's `provider`. Flux logs in to that cloud itself; here a helper does.

use super::diagnostic::{Problem, ProblemKind};

#[derive(Clone, Copy, Debug)]
pub struct CloudProvider {
    name: &'static str,
    helper: &'static str,
}

impl CloudProvider {
    /// `None` for `generic`.
    pub fn named(name: &str) -> Option<Self> {
        let all = [("aws", "ecr-login"), ("gcp", "gcr"), ("azure", "acr-env")];
        all.into_iter().find(|known| known.0 == name).map(|(name, helper)| Self { name, helper })
    }

    /// Names the helper, if the problem is a refusal for want of a login.
    pub fn advise(self, problem: Problem) -> Problem {
        let Self { name, helper } = self;
        let ProblemKind::NoRegistryLogin { how_to_log_in } = &problem.kind else { return problem };
        let remedy = format!(
            "`provider: {name}` needs a credential helper: install `docker-credential-{helper}` \
             and name `{helper}` for this host in Docker's `credHelpers`, or as its \
             `credentialHelper` under `registries` in `--config`; or {how_to_log_in}"
        );
        Problem::new(problem.cause, remedy)
    }
}
