//! Auto-merge on GitHub. It refuses a pull request that nothing blocks, so it never merges at once.

use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{GitHub, graphql};
use crate::diagnostic::Problem;
use crate::forge::merge::{ARM, Armed, DISARM, DISARM_BY_HAND, Prospect, refusal};
use crate::text::excerpt;

const ENABLE: &str = "mutation($input: EnablePullRequestAutoMergeInput!) \
    { enablePullRequestAutoMerge(input: $input) { clientMutationId } }";
const DISABLE: &str = "mutation($input: DisablePullRequestAutoMergeInput!) \
    { disablePullRequestAutoMerge(input: $input) { clientMutationId } }";

/// The first method that the repository allows.
pub(super) fn method(repository: &Value) -> &'static str {
    let methods = [
        ("allow_merge_commit", "MERGE"),
        ("allow_squash_merge", "SQUASH"),
        ("allow_rebase_merge", "REBASE"),
    ];
    methods.into_iter().find(|(key, _)| repository[key] == true).map_or("MERGE", |(_, name)| name)
}

/// GraphQL's errors come with the status 200.
fn errors(answer: &Value, token: &SecretString) -> Option<String> {
    let all = answer["errors"].as_array().filter(|all| !all.is_empty())?;
    let messages: Vec<_> = all.iter().filter_map(|error| error["message"].as_str()).collect();
    Some(excerpt(&messages.join("; "), &[token.expose_secret()]))
}

impl GitHub {
    async fn pull(&self, number: u64) -> Result<Value, Problem> {
        let reply = self.pulls(Method::GET, &format!("/{number}"), None).await?;
        self.api.read("read the pull request", &reply)
    }

    pub(super) async fn foresee(&self, number: u64, commit: &str) -> Result<Prospect, Problem> {
        let pull = self.pull(number).await?;
        Ok(match pull["head"]["sha"] == commit {
            _ if pull["draft"] == true => Prospect::Draft,
            true => Prospect::Guarded,
            false => Prospect::Settling,
        })
    }

    pub(super) async fn enable(&self, number: u64, commit: &str) -> Result<Armed, Problem> {
        let pull = self.pull(number).await?;
        if !pull["auto_merge"].is_null() {
            return Ok(Armed::Yes);
        }
        let input = json!({
            "pullRequestId": pull["node_id"],
            "expectedHeadOid": commit,
            "mergeMethod": self.merge_method,
        });
        let query = json!({ "query": ENABLE, "variables": { "input": input } });
        let reply = graphql(&self.api, query).await?;
        if !reply.status.is_success() {
            return refusal(&self.api, &reply);
        }
        let may_pass = |words: &str| {
            let words = words.to_lowercase();
            ["expected head", "could not resolve", "rate limit", "something went wrong"]
                .iter()
                .any(|sign| words.contains(sign))
        };
        Ok(match errors(&self.api.read(ARM, &reply)?, &reply.token) {
            None => Armed::Yes,
            Some(words) if may_pass(&words) => Armed::Later,
            Some(words) => Armed::No(format!("cannot {ARM}: GitHub answered: {words}")),
        })
    }

    pub(super) async fn disable(&self, number: u64) -> Result<(), Problem> {
        let pull = self.pull(number).await?;
        if pull["auto_merge"].is_null() || pull["state"] != "open" {
            return Ok(());
        }
        let input = json!({ "pullRequestId": pull["node_id"] });
        let query = json!({ "query": DISABLE, "variables": { "input": input } });
        let reply = graphql(&self.api, query).await?;
        let Some(words) = errors(&self.api.read(DISARM, &reply)?, &reply.token) else {
            return Ok(());
        };
        Err(Problem::new(format!("cannot {DISARM}: GitHub answered: {words}"), DISARM_BY_HAND))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_echoes_the_token_is_quoted_without_it() {
        let answer = json!({"errors": [{"message": "s3cret may not"}, {"message": "no"}]});
        assert_eq!(errors(&answer, &"s3cret".into()).unwrap(), "*** may not; no");
    }
}
