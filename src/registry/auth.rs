//! Answers a registry's `WWW-Authenticate` challenge.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Client, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::credentials::Credential;
use super::transport::{Reply, send};
use crate::diagnostic::Problem;

#[derive(Clone)]
pub enum Challenge {
    Basic,
    Bearer(TokenService),
}

#[derive(Clone)]
pub struct TokenService {
    pub realm: Url,
    service: Option<String>,
    pub scope: Option<String>,
}

impl Challenge {
    /// Of several challenges, Bearer is preferred: it also works without credentials.
    pub fn of(reply: &Reply) -> Option<Self> {
        if reply.status != StatusCode::UNAUTHORIZED {
            return None;
        }
        let headers = reply.headers.get_all(WWW_AUTHENTICATE).iter();
        let parsed =
            headers.filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok());
        let challenges: Vec<_> = parsed.flatten().collect();
        let named = |scheme| challenges.iter().find(|c| c.scheme.eq_ignore_ascii_case(scheme));
        let bearer = named("bearer").and_then(|challenge| {
            let parameter = |wanted| {
                let found =
                    challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                found.map(|(_, value)| value.to_unescaped())
            };
            let realm = reply.url.join(&parameter("realm")?).ok()?;
            Some(TokenService { realm, service: parameter("service"), scope: parameter("scope") })
        });
        bearer.map(Self::Bearer).or_else(|| named("basic").map(|_| Self::Basic))
    }
}

/// The value of an `Authorization` header.
pub type Grant = SecretString;

pub fn basic(credential: Option<&Credential>) -> Option<Grant> {
    let Credential::Password { user, password } = credential? else { return None };
    let pair = BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret()));
    Some(format!("Basic {pair}").into())
}

impl TokenService {
    /// A token for pulling from the repository at `path`, or the reply that did not hold one.
    pub async fn grant(
        &self,
        client: &Client,
        path: &str,
        credential: Option<&Credential>,
    ) -> Result<Result<Grant, Reply>, Problem> {
        let pull = format!("repository:{path}:pull");
        let scopes =
            self.scope.as_deref().unwrap_or(&pull).split(' ').map(|scope| ("scope", scope));
        let service = self.service.as_deref().map(|service| ("service", service));
        let query: Vec<_> = service.into_iter().chain(scopes).collect();
        let get = || {
            let request = client.get(self.realm.clone()).query(&query);
            match credential {
                Some(Credential::Password { user, password }) => {
                    request.basic_auth(user, Some(password.expose_secret()))
                }
                Some(Credential::IdentityToken(token)) => {
                    request.basic_auth("<token>", Some(token.expose_secret()))
                }
                _ => request,
            }
        };
        let reply = match credential {
            Some(Credential::RegistryToken(token)) => return Ok(Ok(bearer(token.expose_secret()))),
            Some(Credential::IdentityToken(token)) => {
                let refresh = [
                    ("grant_type", "refresh_token"),
                    ("refresh_token", token.expose_secret()),
                    ("client_id", "imagebump"),
                ];
                let form = [&refresh[..], &query].concat();
                match send(&self.realm, || client.post(self.realm.clone()).form(&form)).await? {
                    reply if reply.status == StatusCode::NOT_FOUND => {
                        send(&self.realm, get).await?
                    }
                    reply => reply,
                }
            }
            _ => send(&self.realm, get).await?,
        };
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let token = ["token", "access_token"]
            .iter()
            .filter_map(|key| body[key].as_str())
            .find(|t| !t.is_empty());
        Ok(token.filter(|_| reply.status.is_success()).map(bearer).ok_or(reply))
    }
}

fn bearer(token: &str) -> Grant {
    format!("Bearer {token}").into()
}
