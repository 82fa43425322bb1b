//! The OIDC token of a job in GitHub Actions.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};

use super::client::{CloudClient, address, variable};
use crate::domain::types::diagnostic::Problem;

const URL: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";
pub const PERMISSION: &str = "in GitHub Actions, give the job `permissions: {id-token: write}`";

/// Where a job that has the permission asks for its token.
pub struct JobTokenService {
    url: String,
    bearer: SecretString,
}

impl JobTokenService {
    pub fn find(client: &CloudClient) -> Option<Self> {
        let bearer = client.secret(&variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?);
        Some(Self { url: variable(URL)?, bearer })
    }

    pub async fn token(
        &self,
        client: &CloudClient,
        audience: &str,
    ) -> Result<SecretString, Problem> {
        let request = client.request(Method::GET, &address(URL, &self.url)?)?;
        let request = request.query(&[("audience", audience)]);
        let request = request.bearer_auth(self.bearer.expose_secret());
        client.json(request, PERMISSION).await?.token("value")
    }
}
