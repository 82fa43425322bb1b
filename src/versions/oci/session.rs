//! One login at one registry during one pass. Tokens are kept here, so no other login sees them.

use std::sync::Arc;

use url::Url;

use super::Registries;
use super::allowance::PullAllowance;
use super::clients::Trust;
use super::connection::Connection;
use super::key::RegistryKey;
use super::login::{DockerLogins, LoginSource, RegistryLogin};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{DOCKER_HUB, Image};

pub struct Session {
    pub connection: Arc<Connection>,
    pub login: RegistryLogin,
    pub allowance: Arc<PullAllowance>,
}

/// What tells connections apart: the addresses that are tried, and the key of their settings. So
/// the registries behind one mirror share its limits.
pub type ConnectionId = (Vec<Url>, RegistryKey);

impl Session {
    /// Checks a token service before it is asked. With [`Trust::Home`] it would get the login.
    pub fn check_token_service(&self, realm: &Url, trust: Trust) -> Result<(), Problem> {
        self.connection.check_referral("asks for a login at", realm)?;
        let cloud = self.login.cloud().filter(|_| trust == Trust::Home);
        cloud.map_or(Ok(()), |cloud| cloud.check_token_service(&self.connection.root, realm))
    }
}

/// A connection, the key of a login, and whether the images are Docker Hub's.
pub type SessionId = (ConnectionId, RegistryKey, bool);

impl Registries {
    /// The session for an image, with the login that covers it.
    pub(super) async fn session(&self, image: &Image) -> Result<Arc<Session>, Problem> {
        if image.index.is_some() {
            let cause = "a chart of an HTTP repository has no manifest and no signatures";
            return Err(Problem::new(cause, "take the chart from a registry"));
        }
        self.session_at(self.shared.routes.admit(image)?, &image.path, image.host == DOCKER_HUB)
            .await
    }

    /// The session for the index of a Helm repository.
    pub(super) async fn index_session(&self, index: &Url) -> Result<Arc<Session>, Problem> {
        self.session_at(vec![index.clone()], "", false).await
    }

    async fn session_at(
        &self,
        roots: Vec<Url>,
        path: &str,
        is_docker_hub: bool,
    ) -> Result<Arc<Session>, Problem> {
        let Some(name) = roots.first().map(|root| RegistryKey::at(root, path)) else {
            return Err(Problem::new("the registry has no address", "check the image's name"));
        };
        let routes = &self.shared.routes;
        let (key, source) = routes.login(&name).unwrap_or_else(|| {
            let (key, found) = self.shared.docker_logins.get_or_init(DockerLogins::read).of(&name);
            (key, LoginSource::Docker(found))
        });
        let id = (roots, routes.connection_key(&name));
        let open = async {
            let login = RegistryLogin::new(&key, &source, routes.retries.host_timeout / 2)
                .map_err(|problem| problem.about(format!("`registries.{key}`")))?;
            let connection = self.connection(&id).await?;
            login.prepare(&connection).await?;
            let new = async { Arc::new(PullAllowance::new(is_docker_hub)) };
            let account = (key.clone(), routes.is_anonymous, is_docker_hub);
            let allowance = self.shared.allowances.get(account, new).await;
            Ok(Arc::new(Session { connection, login, allowance }))
        };
        self.sessions.get((id.clone(), key.clone(), is_docker_hub), open).await
    }

    async fn connection(&self, id: &ConnectionId) -> Result<Arc<Connection>, Problem> {
        let (roots, key) = id;
        let open = async {
            let settings = self.shared.routes.settings(key);
            Connection::open(Arc::clone(&self.shared), roots, key, &settings).await.map(Arc::new)
        };
        self.connections.get(id.clone(), open).await
    }
}
