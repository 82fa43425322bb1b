//! Waits for Gitea to take in a repository's first push. Until it has, it calls the repository empty
//! and answers 404 for its pull requests, just as it does where they are turned off.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use crate::forge::api::Api;
use crate::forge::errors::ApiError;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Each pause is twice as long as the last, so these take under a minute.
const PAUSES: u32 = 9;

/// Returns once the request that got `not_found` is worth sending again. An error has the real cause.
pub async fn wait(api: &Api, project: &str, not_found: ApiError) -> Result<(), ApiError> {
    for pause in 0..PAUSES {
        let request = api.request(Method::GET, &format!("repos/{project}"));
        let repository: Value = api.fetch("find the repository", request).await?;
        if repository["has_pull_requests"] == false {
            return Err(not_found.with_remedy("turn on pull requests in the repository's settings"));
        }
        if repository["mirror"] == true {
            return Err(not_found.with_remedy("give the repository that this one is a mirror of"));
        }
        if repository["empty"] != true {
            return Ok(());
        }
        tokio::time::sleep(FIRST_PAUSE * 2_u32.pow(pause)).await;
    }
    Err(not_found.with_remedy("run again when Gitea no longer shows the repository as empty"))
}
