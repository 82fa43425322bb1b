//! The HTTP clients that registries and forges share.

mod link_local;
mod metadata;
mod tls;

use std::error::Error;
use std::iter::successors;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use reqwest::header::{HeaderMap, LINK};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, RequestBuilder, Response};
use url::{Host, Url};

pub use link_local::{LinkLocal, is_link_local, look_up, names_link_local};
pub use metadata::metadata_client;
pub use tls::{TlsSettings, certificates, client_identity};

use super::retry::{Retries, RetryPolicy};
use crate::domain::types::diagnostic::{Problem, ProblemKind};
use crate::domain::types::text::authority;

const USER_AGENT: &str = concat!("imagebump/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
pub const MAX_REDIRECTS: usize = 10;

tokio::task_local! {
    /// Set while [`send_unredirected`] runs. A client has one policy for all its requests.
    static UNREDIRECTED: ();
}

/// Sends a request and follows no redirect, for a caller whose login holds for part of an origin.
pub async fn send_unredirected(request: RequestBuilder) -> reqwest::Result<Response> {
    UNREDIRECTED.scope((), async { request.send().await }).await
}

/// Clones share their connections.
#[derive(Clone, Default)]
pub struct Http {
    proxied: Arc<OnceLock<Result<HttpClient, Problem>>>,
    /// A proxy cannot reach this machine's loopback.
    direct: Arc<OnceLock<Result<HttpClient, Problem>>>,
    retries: Retries,
}

impl Http {
    /// For one pass, since it remembers which hosts are down.
    pub fn new(policy: RetryPolicy) -> Self {
        Self { retries: Retries::new(policy), ..Self::default() }
    }

    pub fn retries(&self) -> &Retries {
        &self.retries
    }

    /// A client that follows a redirect only within the origin, so credentials never leave it.
    pub fn client_for(&self, url: &Url) -> Result<Client, Problem> {
        let client = if is_loopback(url) {
            self.direct.get_or_init(|| HttpClient::build(|| builder().no_proxy()))
        } else {
            self.proxied.get_or_init(|| HttpClient::build(builder))
        };
        client.clone()?.for_url(url)
    }
}

/// What the operator set for the connections to one host.
pub struct ConnectionSettings {
    pub tls: TlsSettings,
    pub proxy: Proxy,
}

pub enum Proxy {
    FromEnvironment,
    Direct,
    Through(Url),
}

impl Proxy {
    /// False if a request for `url` is sure to go direct.
    pub fn may_serve(&self, url: &Url) -> bool {
        let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
        let names = [format!("{}_proxy", url.scheme()), "all_proxy".to_owned()];
        match self {
            Self::FromEnvironment => {
                !is_loopback(url) && names.iter().any(|n| is_set(n) || is_set(&n.to_uppercase()))
            }
            Self::Direct => false,
            Self::Through(_) => true,
        }
    }
}

impl ConnectionSettings {
    /// Whether [`Http::client_for`] does the same.
    pub fn is_usual(&self) -> bool {
        self.tls.is_empty() && matches!(self.proxy, Proxy::FromEnvironment)
    }

    pub fn client(&self, with_identity: bool, proxied: bool) -> Result<HttpClient, Problem> {
        let proxy = match &self.proxy {
            Proxy::Through(url) => Some(reqwest::Proxy::all(url.clone()).map_err(|_| {
                Problem::new("the proxy's URL is not usable", "write it as `http://HOST:PORT`")
            })?),
            _ => None,
        };
        let tls = (!self.tls.is_empty()).then(|| self.tls.config(with_identity)).transpose();
        let tls = tls.map_err(|error| {
            let remedy = "check `caFile`; without one, install the `ca-certificates` package";
            Problem::new(format!("cannot set up TLS: {error}"), remedy)
        })?;
        HttpClient::build(|| {
            let mut builder = builder();
            if let Some(config) = tls.clone() {
                builder = builder.tls_backend_preconfigured(config);
            }
            match proxy.clone() {
                Some(proxy) => builder.proxy(proxy),
                None if proxied => builder,
                None => builder.no_proxy(),
            }
        })
    }
}

fn builder() -> ClientBuilder {
    let within_origin = Policy::custom(|attempt| match attempt.previous() {
        _ if UNREDIRECTED.try_with(|()| ()).is_ok() => attempt.stop(),
        earlier if earlier.len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        [first, ..] if first.origin() == attempt.url().origin() => attempt.follow(),
        _ => attempt.stop(),
    });
    Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(REQUEST_TIMEOUT)
        .dns_resolver(link_local::GuardedResolver)
        .redirect(within_origin)
}

/// A client, and whether it can check a server's certificate.
#[derive(Clone)]
pub struct HttpClient {
    client: Client,
    has_ca_certificates: bool,
}

impl HttpClient {
    fn build(builder: impl Fn() -> ClientBuilder) -> Result<Self, Problem> {
        let error = match builder().build() {
            Ok(client) => return Ok(Self { client, has_ca_certificates: true }),
            Err(error) => error,
        };
        // If it can be built without the system's certificates, they are what is missing.
        let client = builder().tls_certs_only([]).build().map_err(|_| {
            Problem::new(
                format!("cannot set up an HTTP client: {}", describe(&error)),
                "check the proxy, the CA certificates, and any client certificate and its key",
            )
        })?;
        Ok(Self { client, has_ca_certificates: false })
    }

    /// Plain HTTP needs no CA certificates.
    pub fn for_url(self, url: &Url) -> Result<Client, Problem> {
        if self.has_ca_certificates || url.scheme() != "https" {
            return Ok(self.client);
        }
        let cause =
            format!("this machine has no CA certificates to check https://{} with", authority(url));
        let remedy = "install the `ca-certificates` package, or set SSL_CERT_FILE to a PEM file";
        Err(Problem::new(cause, remedy).of_kind(ProblemKind::NoCaCertificates))
    }
}

/// An error and its causes. An I/O error hides the error that it wraps from `source`.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    successors(Some(error as &(dyn Error + 'static)), |&cause| {
        match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => cause.source(),
        }
    })
}

/// Whether TLS failed, as it does for a bad certificate. Such an error comes as invalid data.
pub fn is_tls_error(error: &reqwest::Error) -> bool {
    let mut io_errors = causes(error).filter_map(<dyn Error>::downcast_ref::<io::Error>);
    io_errors.any(|cause| cause.kind() == io::ErrorKind::InvalidData)
}

/// Whether the request was not sent because its host's name leads to a link-local address.
pub fn is_link_local_error(error: &reqwest::Error) -> bool {
    causes(error).any(<dyn Error>::is::<LinkLocal>)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// An error's deepest cause. The outer ones add little but the URL, whose query can be signed.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let deepest = successors(Some(error), |&error| error.source()).last();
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
