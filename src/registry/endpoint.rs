//! Where the requests for a registry go, and where a registry may send us.

use std::str::FromStr;

use url::{Host, Url};

use super::image::{DOCKER_HUB, canonical_host, is_host};
use crate::diagnostic::Problem;
use crate::http::is_loopback;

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
                "URL cannot hold a login or a query; credentials belong in Docker's config.json",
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
}

impl Routes {
    pub fn new(mirrors: Vec<Mirror>, insecure: Vec<String>) -> Result<Self, Problem> {
        if !insecure.iter().all(|host| is_host(host)) {
            let remedy = "write it as the images do, `HOST` or `HOST:PORT`, without a scheme";
            return Err(Problem::new("an insecure registry is not a host", remedy));
        }
        Ok(Self { mirrors, insecure })
    }

    /// The addresses of a registry's API, each ending in `/v2/`, in the order to try them.
    pub(super) fn roots(&self, host: &str) -> Vec<Url> {
        let mirror = |host: &str| self.mirrors.iter().rfind(|mirror| mirror.host == host);
        let api = |base: &str| Url::parse(&format!("{}/v2/", base.trim_end_matches('/'))).ok();
        if let Some(Mirror { url, .. }) = mirror(host).or_else(|| mirror("*")) {
            return api(url.as_str().trim_end_matches('/').trim_end_matches("/v2"))
                .into_iter()
                .collect();
        }
        let host = if host == DOCKER_HUB { "registry-1.docker.io" } else { host };
        let plain = api(&format!("http://{host}")).filter(|url| self.allows_plain(url));
        api(&format!("https://{host}")).into_iter().chain(plain).collect()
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
    use super::*;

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
        let mirrors = ["index.docker.io=http://hub.test/prefix/", "*=https://all.test"];
        let routes =
            Routes { mirrors: mirrors.map(|m| m.parse().unwrap()).into(), ..Routes::default() };
        assert_eq!(roots(&routes, "docker.io"), ["http://hub.test/prefix/v2/"]);
        assert_eq!(roots(&routes, "ghcr.io"), ["https://all.test/v2/"]);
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
