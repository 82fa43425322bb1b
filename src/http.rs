//! The HTTP clients that registries and forges share.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, LINK};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use url::{Host, Url};

use crate::diagnostic::Problem;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
pub const MAX_REDIRECTS: usize = 10;

/// Clones share their connections.
#[derive(Clone, Default)]
pub struct Http {
    proxied: Arc<OnceLock<Result<Client, Problem>>>,
    /// A proxy cannot reach this machine's loopback.
    direct: Arc<OnceLock<Result<Client, Problem>>>,
}

impl Http {
    /// A client that follows a redirect only within the origin, so credentials never leave it.
    pub fn client_for(&self, url: &Url) -> Result<Client, Problem> {
        if is_loopback(url) {
            self.direct.get_or_init(|| build(|| builder().no_proxy())).clone()
        } else {
            self.proxied.get_or_init(|| build(builder)).clone()
        }
    }
}

fn builder() -> ClientBuilder {
    let within_origin = Policy::custom(|attempt| match attempt.previous() {
        earlier if earlier.len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        [first, ..] if first.origin() == attempt.url().origin() => attempt.follow(),
        _ => attempt.stop(),
    });
    Client::builder()
        .user_agent(concat!("imagebump/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(REQUEST_TIMEOUT)
        .redirect(within_origin)
}

fn build(builder: impl Fn() -> ClientBuilder) -> Result<Client, Problem> {
    // A machine without CA certificates can still speak plain HTTP to loopback.
    builder().build().or_else(|error| {
        tracing::debug!(error = describe(&error), "going on without CA certificates");
        builder().tls_certs_only([]).build().map_err(|_| {
            let cause = format!("cannot set up an HTTP client: {}", describe(&error));
            Problem::new(cause, "check the proxy variables and the system's CA certificates")
        })
    })
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// `host` or `host:port`.
pub fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

/// An error's deepest cause. The outer ones add little but the URL, whose query can be signed.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let deepest = std::iter::successors(Some(error), |&error| error.source()).last();
    deepest.unwrap_or(error).to_string()
}

/// The target of `Link: <…>; rel="next"`, as written.
pub fn next_link(headers: &HeaderMap) -> Option<String> {
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, relations)| {
            name.trim().eq_ignore_ascii_case("rel")
                && relations.split(['"', ' ', ',']).any(|word| word.eq_ignore_ascii_case("next"))
        })
    };
    headers.get_all(LINK).iter().find_map(|header| {
        let header = String::from_utf8_lossy(header.as_bytes());
        let mut links = header.split('<').filter_map(|link| link.split_once('>'));
        let next = links.find(|(_, parameters)| parameters.split(';').any(is_next));
        next.map(|(target, _)| target.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_found_among_others() {
        let next = |values: &[&'static str]| {
            next_link(&values.iter().map(|value| (LINK, value.parse().unwrap())).collect())
        };
        let expected = Some("/b?last=x,y;z".to_owned());
        assert_eq!(
            next(&[r#"</a>; rel="prev", </b?last=x,y;z>; rel="next", </c>; rel="last""#]),
            expected
        );
        assert_eq!(next(&["</a>; rel=first", "</b?last=x,y;z>;type=json;REL=next"]), expected);
        assert_eq!(next(&[r#"</next>; rel="prev"; title="next""#]), None);
    }
}
