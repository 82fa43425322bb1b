//! A GitHub App: finds its installation, and mints tokens that reach one repository.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use octocrab::models::AppId;
use octocrab::models::apps::CreateInstallationAccessToken;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::client::{NO_PARAMETERS, call};
use super::owner_and_name;
use crate::domain::types::diagnostic::Problem;
use crate::forge::api::Api;
use crate::forge::credential::{AppInstallation, TokenScope};
use crate::forge::errors::ApiError;
use crate::forge::{EVERY_REPOSITORY, ForgeAddress, ForgeCredential};
use crate::sys::http::Http;
use crate::sys::secret::{Secret, Tokens};

/// A token lasts an hour. It is replaced while the longest git command still fits in what is left.
const MARGIN: Duration = Duration::from_secs(15 * 60);
/// GitHub may refuse a token for some seconds after minting it. Another would be just as new.
const NEW_FOR: Duration = Duration::from_secs(20);
const TO_WRITE: [Permission; 7] = [
    Permission { name: "contents", level: "write", needed: true },
    Permission { name: "pull_requests", level: "write", needed: true },
    Permission { name: "workflows", level: "write", needed: false },
    Permission { name: "issues", level: "write", needed: false },
    Permission { name: "members", level: "read", needed: false },
    Permission { name: "checks", level: "read", needed: false },
    Permission { name: "statuses", level: "read", needed: false },
];
const TO_READ: [Permission; 1] = [Permission { name: "contents", level: "read", needed: true }];
const TO_SWEEP: [Permission; 3] = [
    Permission { name: "contents", level: "read", needed: true },
    Permission { name: "pull_requests", level: "read", needed: true },
    Permission { name: "issues", level: "read", needed: false },
];
const TO_VERIFY: [Permission; 1] =
    [Permission { name: "attestations", level: "read", needed: true }];

/// A permission that a token is asked for with.
struct Permission {
    name: &'static str,
    level: &'static str,
    /// Whether the bot cannot do without it.
    needed: bool,
}

#[derive(Clone)]
struct App {
    /// Its number or its client id.
    id: String,
    key: Secret,
}

struct Installation {
    app: App,
    address: ForgeAddress,
    scope: TokenScope,
    minted: Mutex<Option<Minted>>,
}

struct Minted {
    token: SecretString,
    minted_at: Instant,
    renew_at: SystemTime,
}

/// The tokens of an installation, each minted when the last one is about to expire.
struct InstallationTokens {
    installation: Arc<Installation>,
    http: Http,
}

pub fn login(id: &str, key: Secret, address: &ForgeAddress) -> Result<ForgeCredential, Problem> {
    let id = id.trim();
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.') {
        let remedy = "copy the App ID or the Client ID from the App's settings";
        return Err(Problem::new("the GitHub App's id is not valid", remedy));
    }
    let (app, address) = (App { id: id.to_owned(), key }, address.clone());
    let installation = Installation { app, address, scope: TokenScope::Write, minted: None.into() };
    Ok(ForgeCredential::App(Arc::new(installation)))
}

impl AppInstallation for Installation {
    fn tokens(self: Arc<Self>, http: &Http) -> Arc<dyn Tokens> {
        Arc::new(InstallationTokens { installation: self, http: http.clone() })
    }

    fn check(&self) -> Result<(), Problem> {
        self.app.jwt().map(drop)
    }

    fn for_project(&self, project: &str, scope: TokenScope) -> Arc<dyn AppInstallation> {
        let address = ForgeAddress { project: project.to_owned(), ..self.address.clone() };
        Arc::new(Self { app: self.app.clone(), address, scope, minted: None.into() })
    }
}

impl App {
    /// A JWT that is valid from a minute ago for ten minutes, which allows for a clock that is a
    /// little off.
    fn jwt(&self) -> Result<SecretString, Problem> {
        let key = EncodingKey::from_rsa_pem(self.key.key()?.expose_secret().as_bytes());
        let jwt = key.and_then(|key| match self.id.parse() {
            Ok(number) => octocrab::auth::create_jwt(AppId(number), &key),
            // octocrab takes no client id as the issuer.
            Err(_) => {
                let now = Timestamp::now().as_second();
                let claims = json!({ "iss": self.id, "iat": now - 60, "exp": now + 540 });
                jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key)
            }
        });
        jwt.map(SecretString::from).map_err(|_| {
            let remedy = "use the whole .pem file from Private keys in the App's settings";
            self.key.problem("holds no RSA private key", remedy)
        })
    }
}

#[async_trait]
impl Tokens for App {
    async fn token(&self) -> Result<SecretString, Problem> {
        self.jwt()
    }

    async fn replace(&self, _refused: &SecretString) -> bool {
        false
    }

    fn quota_owner(&self) -> String {
        format!("App {}", self.id)
    }
}

#[async_trait]
impl Tokens for InstallationTokens {
    async fn token(&self) -> Result<SecretString, Problem> {
        let mut slot = self.installation.minted.lock().await;
        match slot.as_ref().filter(|minted| SystemTime::now() < minted.renew_at) {
            Some(minted) => Ok(minted.token.clone()),
            None => Ok(slot.insert(self.installation.mint(&self.http).await?).token.clone()),
        }
    }

    async fn replace(&self, refused: &SecretString) -> bool {
        let mut slot = self.installation.minted.lock().await;
        slot.take_if(|minted| minted.token.expose_secret() == refused.expose_secret());
        true
    }

    async fn wait_if_new(&self, refused: &SecretString) -> bool {
        let age = (self.installation.minted.lock().await.as_ref())
            .filter(|minted| minted.token.expose_secret() == refused.expose_secret())
            .map(|minted| minted.minted_at.elapsed());
        let Some(age) = age.filter(|age| *age < NEW_FOR) else { return false };
        tokio::time::sleep(age.clamp(Duration::from_secs(1), NEW_FOR / 5)).await;
        true
    }

    /// The quota is the installation's, whichever of its tokens is used.
    fn quota_owner(&self) -> String {
        let Installation { app, address, .. } = &*self.installation;
        format!("{} on {}", app.quota_owner(), address.owner().to_lowercase())
    }
}

/// An installation as GitHub describes it. octocrab's model drops most permissions.
#[derive(Deserialize)]
struct Grant {
    id: u64,
    #[serde(default)]
    permissions: Option<HashMap<String, String>>,
}

impl Installation {
    async fn mint(&self, http: &Http) -> Result<Minted, Problem> {
        let api = Api::new(http, &self.address, Arc::new(self.app.clone()))?;
        let project = &self.address.project;
        let grant = self.find(&api).await.map_err(|error| self.explain(error))?;
        let mut request = CreateInstallationAccessToken::default();
        request.permissions = Some(match owner_and_name(project) {
            _ if matches!(self.scope, TokenScope::Sweep) => self.permissions(&grant)?,
            (_, EVERY_REPOSITORY) => [("metadata".to_owned(), "read".to_owned())].into(),
            (_, name) => {
                request.repositories = Some(vec![name.to_owned()]);
                self.permissions(&grant)?
            }
        });
        let route = format!("/app/installations/{}/access_tokens", grant.id);
        // Read as any value, since a parser's complaint could quote the token.
        let issued = call(&api, "get a token for the App", |github| async move {
            github.post(route, Some(&request)).await
        });
        let issued: Value = issued.await.map_err(|error| self.explain(error))?;
        let token = issued["token"].as_str().ok_or_else(|| {
            Problem::new("GitHub's reply to the App holds no token", "check the API's address")
        })?;
        crate::sys::secret::announce(token);
        let seconds = |at: &str| at.parse::<Timestamp>().ok()?.as_second().try_into().ok();
        let expiry = match issued["expires_at"].as_str().and_then(seconds) {
            Some(seconds) => SystemTime::UNIX_EPOCH + Duration::from_secs(seconds),
            None => SystemTime::now() + 2 * MARGIN,
        };
        tracing::debug!(project, installation = grant.id, "minted a token for the App");
        let renew_at = expiry.checked_sub(MARGIN).unwrap_or(expiry);
        Ok(Minted { token: token.into(), minted_at: Instant::now(), renew_at })
    }

    async fn find(&self, api: &Api) -> Result<Grant, ApiError> {
        let on = |place: String| {
            call(api, "find the App's installation", |github| async move {
                github.get(format!("/{place}/installation"), NO_PARAMETERS).await
            })
        };
        let (owner, EVERY_REPOSITORY) = owner_and_name(&self.address.project) else {
            return on(format!("repos/{}", self.address.project)).await;
        };
        match on(format!("orgs/{owner}")).await {
            Err(error) if error.has_status(404) => on(format!("users/{owner}")).await,
            grant => grant,
        }
    }

    /// The permissions to ask for: never more than the installation has, which GitHub would refuse.
    /// So an App that may only read can make a dry run.
    fn permissions(&self, grant: &Grant) -> Result<HashMap<String, String>, Problem> {
        let wanted = match self.scope {
            TokenScope::Read => &TO_READ[..],
            TokenScope::Write => &TO_WRITE[..],
            TokenScope::Attestations => &TO_VERIFY[..],
            TokenScope::Sweep => &TO_SWEEP[..],
        };
        let mut asked = HashMap::new();
        for &Permission { name, level, needed } in wanted {
            let granted = match &grant.permissions {
                Some(all) => all.get(name).map(String::as_str),
                None => needed.then_some(level),
            };
            if let Some(granted) = granted {
                let level = if granted == "read" { "read" } else { level };
                asked.insert(name.to_owned(), level.to_owned());
            } else if needed {
                return Err(Problem::new(
                    format!("the App has no `{name}` permission on {}", self.address.project),
                    format!(
                        "give it {level} access in the App's settings, and accept the change in its installation"
                    ),
                ));
            }
        }
        Ok(asked)
    }

    fn explain(&self, error: ApiError) -> Problem {
        let project = &self.address.project;
        let remedy = match error.reply.as_ref().map(|reply| reply.status.as_u16()) {
            Some(401) => {
                "check that the id and the key are of one App, and that this machine's clock is right".to_owned()
            }
            Some(404) => format!("check the App's id, and install the App on {project}"),
            Some(422) => {
                format!("add {project} to the App's installation; if it was renamed, give its new URL")
            }
            Some(403) if error.says("suspended") => "lift the suspension of the App's installation".to_owned(),
            _ => return error.problem,
        };
        error.with_remedy(remedy).problem
    }
}

#[cfg(test)]
mod tests {
    use octocrab::models::InstallationPermissions;

    use super::*;

    #[test]
    fn a_grant_keeps_the_permission_for_pull_requests_that_octocrab_drops() {
        let reply =
            json!({"id": 1, "permissions": {"contents": "write", "pull_requests": "write"}});
        let of_octocrab = InstallationPermissions::deserialize(&reply["permissions"]).unwrap();
        assert!(json!(of_octocrab).get("pull_requests").is_none());
        assert_eq!(
            Grant::deserialize(&reply).unwrap().permissions.unwrap()["pull_requests"],
            "write"
        );
    }
}
