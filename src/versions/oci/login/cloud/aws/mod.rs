//! Logs in to ECR and ECR Public, and asks ECR's API with the same identity.

mod context;
mod ecr;
mod keys;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use ecr::EcrApi;
use keys::AwsKeys;

use super::client::{CloudClient, CloudReply, text_of, variable};
use super::{CloudPassword, lasts, tried};
use crate::domain::types::diagnostic::Problem;

/// The temporary keys that a role gave, which are kept until they expire.
#[derive(Default)]
pub struct AwsLogin(Mutex<Option<AwsKeys>>);

impl AwsLogin {
    pub(super) async fn log_in(
        &self,
        client: &CloudClient,
        host: &str,
    ) -> Result<CloudPassword, Problem> {
        let api = EcrApi::of(host, variable)?;
        // A refused password may have come from revoked keys.
        *self.0.lock().await = None;
        let keys = self.keys(client, &api).await?;
        let actions = match api.is_public {
            true => "`ecr-public:GetAuthorizationToken` and `sts:GetServiceBearerToken`",
            false => "`ecr:GetAuthorizationToken`",
        };
        let reply =
            call(client, &api, &keys, ("GetAuthorizationToken", json!({})), actions).await?;
        let (user, password, expires) = ecr::authorization(&reply.body)
            .ok_or_else(|| tried(&keys.identity)(reply.lacks("authorizationToken")))?;
        Ok(CloudPassword::new(&user, password.into(), expires, &keys.identity))
    }

    /// The digest of a tag, and when that digest was first pushed to the repository at `path`.
    pub async fn pushed(
        &self,
        client: &CloudClient,
        host: &str,
        (path, tag): (&str, &str),
    ) -> Result<Option<(String, Timestamp)>, Problem> {
        let api = EcrApi::of(host, variable)?;
        // Its API describes only the caller's own repositories.
        if api.is_public {
            return Ok(None);
        }
        let mut question = json!({"repositoryName": path, "imageIds": [{"imageTag": tag}]});
        if let Some(account) = &api.account {
            question["registryId"] = json!(account);
        }
        let (keys, action) = (self.keys(client, &api).await?, "`ecr:DescribeImages`");
        let reply = call(client, &api, &keys, ("DescribeImages", question), action).await?;
        let image = &reply.body["imageDetails"][0];
        let digest = text_of(image, "imageDigest").ok_or_else(|| reply.lacks("imageDigest"))?;
        let time =
            ecr::time(&image["imagePushedAt"]).ok_or_else(|| reply.lacks("imagePushedAt"))?;
        Ok(Some((digest.to_owned(), time)))
    }

    async fn keys(&self, client: &CloudClient, api: &EcrApi) -> Result<AwsKeys, Problem> {
        let is_current = |keys: &AwsKeys| {
            let end = keys.credential.expires_in.map(|end| end.as_second());
            lasts(end.and_then(|second| Timestamp::from_second(second).ok()))
        };
        let mut kept = self.0.lock().await;
        let keys = match kept.take().filter(is_current) {
            Some(keys) => keys,
            None => Box::pin(keys::find(client, &api.region)).await?,
        };
        Ok(kept.insert(keys).clone())
    }
}

/// `actions` are those that IAM must allow for the operation.
async fn call(
    client: &CloudClient,
    api: &EcrApi,
    keys: &AwsKeys,
    (operation, question): (&str, Value),
    actions: &str,
) -> Result<CloudReply, Problem> {
    let (credential, body) = (&keys.credential, question.to_string());
    // AWS answers a wrong signature with the request as it saw it.
    for secret in credential.session_token.iter().chain([&credential.secret_access_key]) {
        client.secret(secret);
    }
    let ask = async {
        let headers = api.headers(operation, &body, credential).await.map_err(|error| {
            Problem::new(context::cause(client, &error), "check the keys for stray characters")
        })?;
        let request = client.request(Method::POST, &api.url)?.headers(headers).body(body.clone());
        let remedy = format!("allow this identity {actions}, and check that its keys are current");
        client.json(request, &remedy).await
    };
    ask.await.map_err(|problem| tried(&keys.identity)(problem.about(operation)))
}
