//! The HTTP clients for one registry, and for the hosts that it sends us to.

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use url::{Host, Url};

use super::memo::Memo;
use super::transport::link_local;
use crate::domain::types::diagnostic::Problem;
use crate::sys::http::{
    ConnectionSettings, Http, HttpClient, is_link_local, look_up, names_link_local,
};

/// Behind a proxy there may be no name service at all.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether a host may see the registry's credentials, its client certificate among them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Trust {
    Home,
    Stranger,
}

pub struct Clients {
    http: Http,
    connection: ConnectionSettings,
    timeout: Duration,
    /// By trust, and by whether they use a proxy.
    built: Memo<(Trust, bool), Result<HttpClient, Problem>>,
    link_local_names: Memo<String, bool>,
}

impl Clients {
    pub fn new(http: Http, connection: ConnectionSettings, timeout: Duration) -> Self {
        Self { http, connection, timeout, built: Memo::new(), link_local_names: Memo::new() }
    }

    /// Every request to a registry starts here.
    pub async fn request(
        &self,
        method: Method,
        url: &Url,
        trust: Trust,
    ) -> Result<RequestBuilder, Problem> {
        let proxied = self.connection.proxy.may_serve(url);
        if names_link_local(url) || (proxied && self.resolves_to_link_local(url).await) {
            return Err(link_local(url));
        }
        let client = if self.connection.is_usual() {
            self.http.client_for(url)?
        } else {
            let build = async { self.connection.client(trust == Trust::Home, proxied) };
            self.built.get((trust, proxied), build).await?.for_url(url)?
        };
        Ok(client.request(method, url.clone()).timeout(self.timeout))
    }

    /// A proxy resolves names itself and may take any of their addresses, so this looks first.
    async fn resolves_to_link_local(&self, url: &Url) -> bool {
        let Some(Host::Domain(name)) = url.host() else { return false };
        let look = async {
            let found = tokio::time::timeout(LOOK_UP_TIMEOUT, look_up(name.to_owned())).await;
            found.into_iter().flatten().flatten().any(|address| is_link_local(address.ip()))
        };
        self.link_local_names.get(name.to_owned(), look).await
    }
}
