//! Where the requests for a registry go, and where a registry may send us.

use std::collections::BTreeMap;
use std::str::FromStr;

use url::{Host, Url};

use super::allowed::AllowedRegistries;
use super::hosts::HostSettings;
use super::key::RegistryKey;
use super::login::LoginSource;
use super::transport::link_local;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{DOCKER_HUB, Image, canonical_host, is_host};
use crate::domain::types::text::authority;
use crate::sys::http::{is_loopback, names_link_local};
use crate::sys::retry;

/// Requests for `host` go to `url`. The host `*` is every host without a mirror of its own.
#[derive(Clone, Debug)]
pub struct Mirror {
    host: String,
    url: Url,
}

impl Mirror {
    /// The error never repeats `url`, which might hold a password.
    pub fn new(host: &str, url: &str) -> Result<Self, &'static str> {
        if host != "*" && !is_host(host) {
            return Err("HOST must be a registry's host, such as `ghcr.io`, or `*`");
        }
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("URL must start with `https://` or `http://`")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(
                "URL cannot hold a login or a query; credentials belong in Docker's config.json or under `registries`",
            );
        }
        Ok(Self { host: canonical_host(host), url })
    }
}

impl FromStr for Mirror {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, url) = text.split_once('=').ok_or("expected HOST=URL")?;
        Self::new(host, url)
    }
}

/// The operator's say in how registries are reached.
#[derive(Clone, Debug, Default)]
pub struct Routes {
    /// Of two for one host, the later counts.
    mirrors: Vec<Mirror>,
    /// Hosts that may be reached by plain HTTP, besides loopback.
    insecure: Vec<String>,
    /// By the host that is asked and a path on it. For a mirrored registry that is the mirror.
    pub hosts: BTreeMap<RegistryKey, HostSettings>,
    /// `None` allows all.
    pub allowed: Option<Vec<AllowedRegistries>>,
    /// No login and no client certificate is used.
    pub(super) is_anonymous: bool,
    pub retries: retry::RetryPolicy,
}

impl Routes {
    pub fn new(mirrors: Vec<Mirror>, insecure: Vec<String>) -> Result<Self, Problem> {
        if !insecure.iter().all(|host| is_host(host)) {
            let remedy = "write it as the images do, `HOST` or `HOST:PORT`, without a scheme";
            return Err(Problem::new("an insecure registry is not a host", remedy));
        }
        Ok(Self { mirrors, insecure, ..Self::default() })
    }

    /// The entries that cover `name`, the longest last.
    fn entries<'a>(
        &'a self,
        name: &RegistryKey,
    ) -> impl DoubleEndedIterator<Item = (&'a RegistryKey, &'a HostSettings)> {
        self.hosts.iter().filter(move |(key, _)| key.covers(name))
    }

    /// Each setting comes from the longest key that has it.
    pub(super) fn settings(&self, name: &RegistryKey) -> HostSettings {
        let entries = self.entries(name).map(|(_, settings)| settings.clone());
        let settings = entries.fold(HostSettings::default(), HostSettings::overlaid);
        match self.is_anonymous {
            true => HostSettings { login: Some(LoginSource::Withheld), identity: None, ..settings },
            false => settings,
        }
    }

    /// The operator's login for `name`, and the key that it was given for.
    pub(super) fn login(&self, name: &RegistryKey) -> Option<(RegistryKey, LoginSource)> {
        if self.is_anonymous {
            return Some((name.whole_host(), LoginSource::Withheld));
        }
        self.entries(name).rev().find_map(|(key, entry)| Some((key.clone(), entry.login.clone()?)))
    }

    /// The key that `name` shares its connections with.
    pub(super) fn connection_key(&self, name: &RegistryKey) -> RegistryKey {
        let entry = self.entries(name).rfind(|(_, settings)| settings.shapes_connection());
        entry.map_or_else(|| name.whole_host(), |(key, _)| key.clone())
    }

    /// Where to ask about an image that a repository names, if it may be asked about at all.
    pub(super) fn admit(&self, image: &Image) -> Result<Vec<Url>, Problem> {
        if self.allowed.as_ref().is_some_and(|all| !all.iter().any(|entry| entry.admits(image))) {
            return Err(Problem::new(
                format!("`{image}` is outside the operator's `allowedRegistries`"),
                "use an image that is allowed, or ask the operator to add this one",
            ));
        }
        let roots = self.roots(&image.host);
        match roots.iter().find(|root| names_link_local(root)) {
            Some(root) => Err(link_local(root)),
            None => Ok(roots),
        }
    }

    /// Where to ask for the `index` of a chart's repository. On a mirror it keeps its path.
    pub(super) fn admit_index(&self, chart: &Image, index: &Url) -> Result<Url, Problem> {
        self.admit(chart)?;
        if let Some(mirror) = self.mirror_of(&chart.host) {
            let path = format!("{}/", mirror.path().trim_end_matches('/'));
            let folder =
                path.split_once("/v2/").map_or(path.trim_end_matches('/'), |(start, _)| start);
            let mut url = with_path(mirror, &format!("{folder}{}", index.path()));
            url.set_query(index.query());
            return Ok(url);
        }
        (index.scheme() == "https" || self.allows_plain(index)).then(|| index.clone()).ok_or_else(
            || {
                let remedy = format!("use HTTPS, or pass `--insecure-registry {}`", chart.host);
                Problem::new("its repository's address is plain HTTP", remedy)
            },
        )
    }

    pub(super) fn mirrors(&self, host: &str) -> bool {
        self.mirrors.iter().any(|mirror| mirror.host == host || mirror.host == "*")
    }

    /// The names that an image may have on its mirror.
    pub fn mirrored(&self, image: &Image) -> Vec<Image> {
        let name = |root: Url| Image {
            host: canonical_host(&authority(&root)),
            path: split_root(&root).1 + &image.path,
            index: None,
        };
        let roots = self.mirror_of(&image.host).map(mirror_roots);
        roots.into_iter().flatten().map(name).collect()
    }

    fn mirror_of(&self, host: &str) -> Option<&Url> {
        let mirror = |host: &str| self.mirrors.iter().rfind(|mirror| mirror.host == host);
        mirror(host).or_else(|| mirror("*")).map(|mirror| &mirror.url)
    }

    /// The addresses that a repository's path may be appended to, in the order to try them. Each
    /// ends in `/v2/`, or in a mirror's project after that.
    pub(super) fn roots(&self, host: &str) -> Vec<Url> {
        if let Some(url) = self.mirror_of(host) {
            return mirror_roots(url);
        }
        let host = if host == DOCKER_HUB { "registry-1.docker.io" } else { host };
        let api = |scheme: &str| Url::parse(&format!("{scheme}://{host}/v2/")).ok();
        api("https").into_iter().chain(api("http").filter(|url| self.allows_plain(url))).collect()
    }

    fn allows_plain(&self, url: &Url) -> bool {
        let names = |host: &String| {
            Url::parse(&format!("http://{host}"))
                .is_ok_and(|listed| listed.origin() == url.origin())
        };
        is_loopback(url) || self.insecure.iter().any(names)
    }

    /// Checks an address that the registry at `root` names as its token service or redirects to.
    pub(super) fn check_referral(&self, root: &Url, to: &Url) -> Result<(), &'static str> {
        if names_link_local(to) {
            return Err("it is a link-local address");
        }
        let same_host = root.host() == to.host();
        match to.scheme() {
            "https" => {}
            "http" if root.scheme() == "http" && (same_host || self.allows_plain(to)) => {}
            _ => return Err("it is not HTTPS"),
        }
        if !same_host && is_internal(to) && !(is_loopback(root) && is_loopback(to)) {
            return Err("it is another host, at a private address");
        }
        Ok(())
    }
}

/// Without `/v2` in it, the path of a mirror's URL has two readings, of which the likelier is first:
/// a project, as in Harbor's `/dockerhub`, or the API's own place, as in Nexus's `/repository/hub`.
fn mirror_roots(url: &Url) -> Vec<Url> {
    let path = format!("{}/", url.path().trim_end_matches('/'));
    let (project, place) = (format!("/v2{path}"), format!("{path}v2/"));
    let paths = match path.matches('/').count() {
        _ if path.contains("/v2/") => vec![path],
        1 => vec![place],
        2 => vec![project, place],
        _ => vec![place, project],
    };
    paths.iter().map(|path| with_path(url, path)).collect()
}

/// The address of the API, and the project that follows it in `root`, if any.
pub(super) fn split_root(root: &Url) -> (Url, String) {
    let (place, project) = root.path().split_once("/v2/").unwrap_or_default();
    (with_path(root, &format!("{place}/v2/")), project.to_owned())
}

fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url
}

fn is_internal(url: &Url) -> bool {
    let v4 = match url.host() {
        Some(Host::Ipv4(address)) => Some(address),
        Some(Host::Ipv6(a))
            if a.is_unique_local() || a.is_unicast_link_local() || a.is_unspecified() =>
        {
            return true;
        }
        Some(Host::Ipv6(address)) => address.to_ipv4_mapped(),
        _ => None,
    };
    is_loopback(url)
        || v4.is_some_and(|a| {
            a.is_private() || a.is_link_local() || a.is_loopback() || a.is_unspecified()
        })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use reqwest::Method;

    use super::*;
    use crate::domain::types::cloud_provider::CloudProvider;
    use crate::sys::http::Http;
    use crate::versions::oci::clients::{Clients, Trust};
    use crate::versions::oci::login::CloudLogin;

    fn roots(routes: &Routes, host: &str) -> Vec<String> {
        routes.roots(host).into_iter().map(String::from).collect()
    }

    #[test]
    fn plain_http_is_for_loopback_and_listed_hosts() {
        let routes = Routes { insecure: vec!["lab.test:5000".to_owned()], ..Routes::default() };
        assert_eq!(roots(&routes, "docker.io"), ["https://registry-1.docker.io/v2/"]);
        assert_eq!(roots(&routes, "lab.test"), ["https://lab.test/v2/"]);
        assert_eq!(roots(&routes, "lab.test:5000")[1], "http://lab.test:5000/v2/");
        assert_eq!(roots(&routes, "localhost:5000")[1], "http://localhost:5000/v2/");
    }

    #[test]
    fn a_hosts_own_mirror_beats_the_wildcard() {
        let mirrors = ["index.docker.io=http://hub.test/prefix/v2", "*=https://all.test"];
        let routes =
            Routes { mirrors: mirrors.map(|m| m.parse().unwrap()).into(), ..Routes::default() };
        assert_eq!(roots(&routes, "docker.io"), ["http://hub.test/prefix/v2/"]);
        assert_eq!(roots(&routes, "ghcr.io"), ["https://all.test/v2/"]);
    }

    #[test]
    fn link_local_is_refused_in_every_spelling_and_role() {
        let hosts = "169.254.0.9 169.254.9 169.16646153 0xa9.0xfe.0.9 0251.0376.0.011 169.254.0.9. \
                     2851995657:80 0xA9FE0009:443 [fe80::1] [FEBF::1]:5000 [::ffff:169.254.0.9] \
                     [::ffff:a9fe:9] [::169.254.0.9] [::ffff:0:a9fe:9] [64:ff9b::a9fe:9] \
                     [2002:a9fe:9::1] [fd00:ec2::254] 100.100.100.200";
        for host in hosts.split(' ') {
            let url: Url = format!("https://{host}/").parse().unwrap();
            let refused = |routes: &Routes, image: &str| {
                let refusal = routes.admit(&Image::parse(image).unwrap()).unwrap_err();
                assert!(refusal.cause.contains("link-local"), "{host}");
            };
            let listed = Routes {
                allowed: Some(vec![host.parse().unwrap(), "r.test".parse().unwrap()]),
                ..Routes::new(vec![Mirror::new("r.test", url.as_str()).unwrap()], vec![host.into()])
                    .unwrap()
            };
            refused(&Routes::default(), &format!("{host}/web"));
            refused(&listed, &format!("{host}/web"));
            refused(&listed, "r.test/web");
            for root in ["https://r.test/v2/", "http://127.0.0.1:1/v2/", url.as_str()] {
                let referral = listed.check_referral(&root.parse().unwrap(), &url);
                assert_eq!(referral, Err("it is a link-local address"));
            }
        }
        for host in ["169.253.0.9", "10.0.0.1", "[fd00::1]", "[::1]", "169.254.test"] {
            assert!(
                Routes::default().admit(&Image::parse(&format!("{host}/web")).unwrap()).is_ok()
            );
        }
    }

    /// Only the decisions are made. Nothing is sent, and no name is looked up.
    #[tokio::test]
    async fn a_cloud_login_opens_no_metadata_address_to_a_repository_or_a_registry() {
        let hosts = "169.254.169.254 169.254.170.2 169.254.170.23 [fd00:ec2::254] [fd00:ec2::23] \
                     [fd20:ce::254]";
        for provider in [CloudProvider::Aws, CloudProvider::Gcp, CloudProvider::Azure] {
            for host in hosts.split(' ') {
                let login = Some(LoginSource::Cloud(Arc::new(CloudLogin::new(provider))));
                let settings = HostSettings { login, ..HostSettings::default() };
                let entry = |key| (RegistryKey::parse(key).unwrap(), settings.clone());
                let routes = Routes {
                    hosts: ["r.test", host].map(entry).into(),
                    ..Routes::new(Vec::new(), vec![host.to_owned()]).unwrap()
                };
                let url: Url = format!("http://{host}/").parse().unwrap();
                let named = routes.admit(&Image::parse(&format!("{host}/web")).unwrap());
                assert!(named.unwrap_err().cause.contains("link-local"), "{host}");
                let referral = routes.check_referral(&"http://r.test/v2/".parse().unwrap(), &url);
                assert_eq!(referral, Err("it is a link-local address"));
                let connection = settings.connection().unwrap();
                let clients = Clients::new(Http::default(), connection, Duration::ZERO);
                let unsent = clients.request(Method::GET, &url, Trust::Home).await;
                assert_eq!(unsent.err(), Some(link_local(&url)));
            }
        }
    }

    #[test]
    fn a_registry_cannot_send_us_inside_or_into_the_clear() {
        let allowed = |root: &str, to: &str| {
            Routes::default().check_referral(&root.parse().unwrap(), &to.parse().unwrap()).is_ok()
        };
        assert!(allowed("https://r.test/v2/", "https://auth.test/token"));
        assert!(allowed("https://10.0.0.1/v2/", "https://10.0.0.1:5001/token"));
        assert!(allowed("http://127.0.0.1:1/v2/", "http://localhost:2/token"));
        assert!(!allowed("http://127.0.0.1:1/v2/", "http://auth.test/token"));
        for to in [
            "http://r.test/",
            "https://10.0.0.1/",
            "https://localhost/",
            "https://[fe80::1]/",
            "file:///x",
        ] {
            assert!(!allowed("https://r.test/v2/", to), "{to}");
        }
    }
}
