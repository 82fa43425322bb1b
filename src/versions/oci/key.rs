//! What a login or a setting applies to: a host, or a path on it with all that lies below.

use std::fmt;

use url::Url;

use crate::domain::types::image::{Image, canonical_host, host_key};
use crate::domain::types::text::authority;

/// `HOST[:PORT][/PATH]`. A key sorts before the longer keys that it covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegistryKey {
    pub(super) host: String,
    /// Whole segments, or empty.
    path: String,
}

impl RegistryKey {
    pub fn parse(text: &str) -> Option<Self> {
        let (host, path) = text.split_once('/').unwrap_or((text, ""));
        let path = path.trim_end_matches('/');
        let is_path = path.is_empty() || Image::parse(&format!("localhost/{path}")).is_ok();
        Some(Self { host: host_key(host).filter(|_| is_path)?, path: path.to_owned() })
    }

    /// The name of what `path` leads to from `url`: its address without the API's `v2`.
    pub(super) fn at(url: &Url, path: &str) -> Self {
        let path = url.path().replacen("/v2/", "/", 1) + path;
        Self { host: canonical_host(&authority(url)), path: path.trim_matches('/').to_owned() }
    }

    pub(super) fn whole_host(&self) -> Self {
        Self { host: self.host.clone(), path: String::new() }
    }

    pub(super) fn has_path(&self) -> bool {
        !self.path.is_empty()
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        self.host == other.host && is_within(&other.path, &self.path)
    }

    /// Whether `url`, on this key's host, is that of a repository which the key does not cover.
    pub(super) fn excludes(&self, url: &Url) -> bool {
        url.path().contains("/v2/") && !self.covers(&Self::at(url, ""))
    }
}

impl fmt::Display for RegistryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.host, if self.has_path() { "/" } else { "" }, self.path)
    }
}

/// Whether `path` is `parent` or lies below it, by whole segments.
pub fn is_within(path: &str, parent: &str) -> bool {
    let rest = path.strip_prefix(parent);
    parent.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
