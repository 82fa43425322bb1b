//! The client for a cloud's metadata service, the only one that may reach a link-local address.

use std::time::Duration;

use reqwest::Client;
use reqwest::redirect::Policy;
use url::Url;

use super::{HttpClient, USER_AGENT};
use crate::domain::types::diagnostic::Problem;

/// The service is on this machine. Outside a cloud, nothing at all answers at its address.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// `url` must come from the program or its environment, never from a repository or a registry.
/// The client follows no redirect, and uses no proxy, which would see the credentials in the clear
/// or answer with its own machine's.
pub fn metadata_client(url: &Url) -> Result<Client, Problem> {
    let builder = || {
        Client::builder()
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            .redirect(Policy::none())
            .no_proxy()
    };
    HttpClient::build(builder)?.for_url(url)
}
