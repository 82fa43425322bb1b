//! A GitHub App: finds its installation, and mints tokens that reach one repository.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::domain::types::diagnostic::Problem;
use crate::forge::ForgeAddress;
use crate::forge::api::Api;
use crate::forge::listing::EVERY_REPOSITORY;
use crate::forge::reply::ForgeReply;
use crate::sys::http::Http;
use crate::sys::secret::{Secret, Tokens};

/// A token lasts an hour. It is replaced while the longest git command still fits in what is left.
const MARGIN: Duration = Duration::from_secs(15 * 60);
const TO_SERVE: [Right; 6] = [
    Right { name: "contents", level: "write", needed: true },
    Right { name: "pull_requests", level: "write", needed: true },
    Right { name: "workflows", level: "write", needed: false },
    Right { name: "members", level: "read", needed: false },
    Right { name: "checks", level: "read", needed: false },
    Right { name: "statuses", level: "read", needed: false },
];
const TO_READ: [Right; 1] = [Right { name: "contents", level: "read", needed: true }];

/// A permission that a token is asked for with.
struct Right {
    name: &'static str,
    level: &'static str,
    /// The bot cannot do without it.
    needed: bool,
}

#[derive(Clone)]
pub enum ForgeCredential {
    Token(Secret),
    App(Arc<Installation>),
}

#[derive(Clone)]
pub struct App {
    id: String,
    key: Secret,
}

/// An App on one repository, or on all of an owner's, which it may then only list.
pub struct Installation {
    app: App,
    address: ForgeAddress,
    rights: &'static [Right],
    minted: Mutex<Option<Minted>>,
}

struct Minted {
    token: SecretString,
    renew_at: SystemTime,
}

/// The tokens of an installation, each minted when the last one is about to expire.
struct Mint {
    installation: Arc<Installation>,
    http: Http,
}

impl ForgeCredential {
    pub fn tokens(&self, http: &Http) -> Arc<dyn Tokens> {
        match self {
            Self::Token(secret) => Arc::new(secret.clone()),
            Self::App(installation) => {
                Arc::new(Mint { installation: installation.clone(), http: http.clone() })
            }
        }
    }

    /// Whether the secret can be read and has the right form. Nothing is sent.
    pub fn check(&self) -> Result<(), Problem> {
        match self {
            Self::Token(secret) => secret.word().map(drop),
            Self::App(installation) => installation.app.jwt().map(drop),
        }
    }

    /// For another repository on the same server. An App gets a token for that one alone.
    pub fn for_reading(&self, project: &str) -> Self {
        self.for_project(project, &TO_READ)
    }

    /// Likewise, to write there.
    pub fn for_serving(&self, project: &str) -> Self {
        self.for_project(project, &TO_SERVE)
    }

    fn for_project(&self, project: &str, rights: &'static [Right]) -> Self {
        let Self::App(own) = self else { return self.clone() };
        let address = ForgeAddress { project: project.to_owned(), ..own.address.clone() };
        let app = own.app.clone();
        Self::App(Arc::new(Installation { app, address, rights, minted: None.into() }))
    }
}

impl App {
    /// `id` is the App's number or its client id.
    pub fn new(id: &str, key: Secret) -> Result<Self, Problem> {
        let id = id.trim();
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.') {
            let remedy = "copy the App ID or the Client ID from the App's settings";
            return Err(Problem::new("the GitHub App's id is not valid", remedy));
        }
        Ok(Self { id: id.to_owned(), key })
    }

    pub fn on(self, address: &ForgeAddress) -> ForgeCredential {
        let (address, minted) = (address.clone(), None.into());
        ForgeCredential::App(Arc::new(Installation {
            app: self,
            address,
            rights: &TO_SERVE,
            minted,
        }))
    }

    /// Valid from a minute ago for ten minutes, which allows for a clock that is a little off.
    fn jwt(&self) -> Result<SecretString, Problem> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let issuer = self.id.parse::<u64>().map_or_else(|_| json!(self.id), Value::from);
        let claims = json!({ "iss": issuer, "iat": now.saturating_sub(60), "exp": now + 540 });
        let jwt = EncodingKey::from_rsa_pem(self.key.key()?.expose_secret().as_bytes())
            .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key));
        jwt.map(SecretString::from).map_err(|_| {
            let remedy = "use the whole .pem file from Private keys in the App's settings";
            self.key.fault("holds no RSA private key", remedy)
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
}

#[async_trait]
impl Tokens for Mint {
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
}

#[derive(Deserialize)]
struct Grant {
    id: u64,
    #[serde(default)]
    permissions: Option<BTreeMap<String, String>>,
}

impl Installation {
    async fn mint(&self, http: &Http) -> Result<Minted, Problem> {
        let api = Api::new(http, &self.address, Arc::new(self.app.clone()))?;
        let project = &self.address.project;
        let (owner, name) = project.split_once('/').unwrap_or_default();
        let grant = self.find(&api, owner, name).await?;
        let body = match name {
            EVERY_REPOSITORY => json!({ "permissions": { "metadata": "read" } }),
            _ => json!({ "repositories": [name], "permissions": self.permissions(&grant)? }),
        };
        let path = format!("app/installations/{}/access_tokens", grant.id);
        let reply = api.send(api.request(Method::POST, &path).json(&body)).await?;
        // Read as any value, since a parser's complaint could quote the token.
        let issued: Value = self.read(&api, "get a token for the App", &reply)?;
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
        Ok(Minted { token: token.into(), renew_at })
    }

    async fn find(&self, api: &Api, owner: &str, name: &str) -> Result<Grant, Problem> {
        let on = match name {
            EVERY_REPOSITORY => format!("orgs/{owner}"),
            _ => format!("repos/{}", self.address.project),
        };
        let mut reply = api.get(&format!("{on}/installation")).await?;
        if name == EVERY_REPOSITORY && reply.status == StatusCode::NOT_FOUND {
            reply = api.get(&format!("users/{owner}/installation")).await?;
        }
        self.read(api, "find the App's installation", &reply)
    }

    /// Never more than the installation has, which GitHub would refuse. So an App that may only
    /// read can make a dry run.
    fn permissions(&self, grant: &Grant) -> Result<BTreeMap<&str, &str>, Problem> {
        let mut asked = BTreeMap::new();
        for &Right { name, level, needed } in self.rights {
            let granted = match &grant.permissions {
                Some(all) => all.get(name).map(String::as_str),
                None => needed.then_some(level),
            };
            if let Some(granted) = granted {
                asked.insert(name, if granted == "read" { "read" } else { level });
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

    fn read<T: DeserializeOwned>(
        &self,
        api: &Api,
        task: &str,
        reply: &ForgeReply,
    ) -> Result<T, Problem> {
        let project = &self.address.project;
        api.read(task, reply).map_err(|problem| {
            let remedy = match reply.status {
                StatusCode::UNAUTHORIZED => {
                    "check that the id and the key are of one App, and that this machine's clock is right".to_owned()
                }
                StatusCode::NOT_FOUND => {
                    format!("check the App's id, and install the App on {project}")
                }
                StatusCode::UNPROCESSABLE_ENTITY => {
                    format!("add {project} to the App's installation; if it was renamed, give its new URL")
                }
                StatusCode::FORBIDDEN if reply.body.contains("suspended") => {
                    "lift the suspension of the App's installation".to_owned()
                }
                _ => problem.remedy,
            };
            Problem::new(problem.cause, remedy)
        })
    }
}
