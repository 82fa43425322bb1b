//! Answers a registry's `WWW-Authenticate` challenge.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::credential::RegistryCredential;
use crate::domain::types::text::authority;
use crate::versions::oci::clients::{Clients, Trust};
use crate::versions::oci::transport::{Incoming, RegistryReply, RequestError};

#[derive(Clone)]
pub enum Challenge {
    Basic,
    Bearer(TokenService),
}

#[derive(Clone)]
pub struct TokenService {
    pub realm: Url,
    pub service: Option<String>,
    pub scope: Option<String>,
}

impl Challenge {
    /// Of several challenges, Bearer is preferred: it also works without credentials.
    pub fn of(reply: &RegistryReply) -> Option<Self> {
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

    pub fn scope(&self) -> Option<String> {
        match self {
            Self::Basic => None,
            Self::Bearer(service) => service.scope.clone(),
        }
    }
}

/// The value of an `Authorization` header.
pub type Grant = SecretString;

pub fn basic(credential: Option<&RegistryCredential>) -> Option<Grant> {
    let RegistryCredential::Password { user, password } = credential? else { return None };
    let pair = BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret()));
    Some(format!("Basic {pair}").into())
}

impl TokenService {
    /// A token for pulling from the repository at `path`, or the reply that did not hold one.
    pub async fn grant(
        &self,
        clients: &Clients,
        trust: Trust,
        path: &str,
        credential: Option<&RegistryCredential>,
    ) -> Result<Result<Grant, RegistryReply>, RequestError> {
        let (prefix, pull) = (format!("repository:{path}:"), format!("repository:{path}:pull"));
        let named = self.scope.as_deref().filter(|scope| !scope.is_empty());
        let mut scopes: Vec<_> = named.unwrap_or(&pull).split(' ').collect();
        // Some servers read only the first.
        scopes.sort_by_key(|scope| !scope.starts_with(&prefix));
        let service = self.service.as_deref().map(|service| ("service", service));
        let get = |login: Option<(&str, &SecretString)>, request: RequestBuilder| {
            let scopes = scopes.iter().map(|scope| ("scope", *scope));
            let request = request.query(&service.into_iter().chain(scopes).collect::<Vec<_>>());
            match login {
                Some((user, secret)) => request.basic_auth(user, Some(secret.expose_secret())),
                None => request,
            }
        };
        let start = |method| clients.request(method, &self.realm, trust);
        let reply = match credential {
            Some(RegistryCredential::RegistryToken(token)) => {
                return Ok(Ok(bearer(token.expose_secret())));
            }
            Some(RegistryCredential::IdentityToken(token)) => {
                let scope = scopes.join(" ");
                let mut form = vec![
                    ("grant_type", "refresh_token"),
                    ("refresh_token", token.expose_secret()),
                    ("client_id", "imagebump"),
                    ("scope", &scope),
                ];
                form.extend(service);
                match self.send(start(Method::POST).await?.form(&form)).await? {
                    reply if matches!(reply.status.as_u16(), 404 | 405) => {
                        self.send(get(Some(("<token>", token)), start(Method::GET).await?)).await?
                    }
                    reply => reply,
                }
            }
            Some(RegistryCredential::Password { user, password }) => {
                self.send(get(Some((user, password)), start(Method::GET).await?)).await?
            }
            None => self.send(get(None, start(Method::GET).await?)).await?,
        };
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let token = ["token", "access_token"]
            .iter()
            .filter_map(|key| body[key].as_str())
            .find(|t| !t.is_empty());
        Ok(token.filter(|_| reply.status.is_success()).map(bearer).ok_or(reply))
    }

    async fn send(&self, request: RequestBuilder) -> Result<RegistryReply, RequestError> {
        let reply = Incoming::start(&self.realm, request).await?.short().await?;
        let (host, status) = (authority(&self.realm), reply.status.as_u16());
        tracing::debug!(host, status, "token service answered");
        Ok(reply)
    }
}

fn bearer(token: &str) -> Grant {
    format!("Bearer {token}").into()
}
