//! Finds the account that a token of Gitea or Forgejo belongs to.

use reqwest::Method;
use serde::Deserialize;

use crate::domain::types::forge::Account;
use crate::forge::api::Api;
use crate::forge::errors::ApiError;

const TASK: &str = "find the token's account";

#[derive(Deserialize)]
struct FoundPull {
    user: Account,
}

/// Forgejo's tokens for chosen repositories cannot have the scope that `/user` takes. But they may
/// search for their account's pull requests, which name it. Until there is one, the account is
/// empty, and no pull request is the bot's.
pub async fn find(api: &Api) -> Result<Account, ApiError> {
    match api.fetch(TASK, api.request(Method::GET, "user")).await {
        Err(error) if error.has_status(403) => {}
        account => return account,
    }
    let own = "repos/issues/search?created=true&type=pulls&state=all&limit=1";
    let found: Vec<FoundPull> = api.fetch(TASK, api.request(Method::GET, own)).await?;
    Ok(found.into_iter().next().map(|pull| pull.user).unwrap_or_default())
}
