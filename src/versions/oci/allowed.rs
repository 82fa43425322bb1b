//! The operator's `allowedRegistries`: the images that a repository may name.

use std::str::FromStr;

use super::key::is_within;
use crate::domain::types::image::{Image, canonical_host, is_host};

/// `HOST[:PORT][/PATH]`, where HOST may start with `*.`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AllowedRegistries {
    host: String,
    /// Whether it stands for the hosts below `host`.
    is_domain: bool,
    /// Whole segments, or empty.
    path: String,
}

impl FromStr for AllowedRegistries {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, path) = text.split_once('/').unwrap_or((text, ""));
        let (domain, path) = (host.strip_prefix("*."), path.trim_end_matches('/'));
        let host = domain.unwrap_or(host);
        let is_path = path.is_empty()
            || Image::parse(&format!("localhost/{}", path.replace(PLACEHOLDER, "a"))).is_ok();
        if !is_host(host) || host.ends_with(':') || !is_path {
            return Err("is not `HOST`, `*.DOMAIN` or `HOST/PATH`");
        }
        let host = if domain.is_some() { host.to_ascii_lowercase() } else { canonical_host(host) };
        Ok(Self { host, is_domain: domain.is_some(), path: path.to_owned() })
    }
}

/// In a path, it stands for the name of the repository that is served.
const PLACEHOLDER: &str = "{repo}";

impl AllowedRegistries {
    pub fn has_placeholder(&self) -> bool {
        self.path.contains(PLACEHOLDER)
    }

    /// Without a name, a path with the placeholder admits nothing.
    pub fn for_repository(&self, name: &str) -> Self {
        let name = if name.is_empty() { PLACEHOLDER } else { name };
        Self { path: self.path.replace(PLACEHOLDER, &name.to_lowercase()), ..self.clone() }
    }

    pub fn admits(&self, image: &Image) -> bool {
        let host = match image.host.strip_suffix(&self.host) {
            Some(front) if self.is_domain => front.ends_with('.'),
            front => front == Some(""),
        };
        host && is_within(&image.path, &self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_admits_whole_labels_and_segments_only() {
        for (entry, inside, outside) in [
            ("GHCR.io", "ghcr.io/a", "notghcr.io/a ghcr.io.test/a ghcr.io:8443/a x.ghcr.io/a"),
            ("ghcr.io/acme/", "ghcr.io/acme ghcr.io/acme/a/b", "ghcr.io/acme-x/a ghcr.io/x/acme"),
            ("*.corp.test", "a.corp.test/x a.b.corp.test/x", "corp.test/x acorp.test/x"),
            ("*.corp.test:5000", "a.corp.test:5000/x", "a.corp.test/x a.corp.test:15000/x"),
            ("index.docker.io/library", "redis docker.io/redis", "acme/web"),
        ] {
            let allowed: AllowedRegistries = entry.parse().unwrap();
            let admits = |image| allowed.admits(&Image::parse(image).unwrap());
            assert!(inside.split(' ').all(admits) && !outside.split(' ').any(admits), "{entry}");
        }
        for entry in ["", "*", "https://ghcr.io", "ghcr.io/acme/*", "a.*.test", "u:p@ghcr.io"] {
            assert!(entry.parse::<AllowedRegistries>().is_err(), "{entry}");
        }
    }
}
