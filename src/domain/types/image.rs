//! Image names, tags and digests.

use std::fmt;

use oci_client::Reference;
use url::Url;

use super::text::authority;

pub const DOCKER_HUB: &str = "docker.io";

/// An image repository, normalised for lookup: `redis` is `docker.io/library/redis`. Or a chart,
/// whose versions stand for tags.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Image {
    pub host: String,
    pub path: String,
    /// For a chart of an HTTP repository, the address of its `index.yaml`. Its query may be secret.
    pub index: Option<Box<Url>>,
}

impl Image {
    /// The error continues a sentence about the field that held `text`.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains("://") {
            return Err("has a scheme");
        }
        if text.contains("${") {
            return Err("has a `$`, which no variable replaced");
        }
        let (host, path) = match text.split_once('/') {
            Some((host, path)) if host == "localhost" || host.contains(['.', ':']) => {
                (canonical_host(host), path)
            }
            _ => (DOCKER_HUB.to_owned(), text),
        };
        if path.contains([':', '@']) {
            return Err("has a tag or digest");
        }
        // `Reference` knows no IPv6 hosts, so it checks the path alone.
        // The crate compiles a large pattern on first use, which an ordinary name need not wait for.
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
        };
        let is_ordinary = path.len() < 200 && path.split(['/', '-', '.', '_']).all(is_word);
        let valid = text.is_ascii()
            && (is_ordinary || Reference::try_from(format!("{DOCKER_HUB}/{path}")).is_ok());
        if !valid || !is_host(&host) {
            return Err("is not a valid image name");
        }
        let library = if host == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Ok(Self { host, path: format!("{library}{path}"), index: None })
    }

    /// The chart `name` of an HTTP repository. The error continues a sentence about `repository`.
    pub fn of_chart(repository: &str, name: &str) -> Result<Self, &'static str> {
        let url =
            Url::parse(repository).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut index = url.filter(|_| !repository.contains("${")).ok_or("is no valid address")?;
        if !index.username().is_empty() || index.password().is_some() {
            return Err("holds a login, which belongs under `registries`");
        }
        if !is_tag(name) {
            return Err("has no chart of such a name");
        }
        let folder = index.path().trim_end_matches('/').to_owned();
        index.set_path(&format!("{folder}/index.yaml"));
        index.set_fragment(None);
        let path = format!("{folder}/{name}").trim_start_matches('/').to_owned();
        Ok(Self { host: authority(&index), path, index: Some(index.into()) })
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

/// One spelling for each registry.
pub fn canonical_host(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        other => other.to_owned(),
    }
}

/// The one spelling of `HOST[:PORT]` under which its settings and its login are found.
pub fn host_key(text: &str) -> Option<String> {
    let url = Url::parse(&format!("https://{text}")).ok().filter(|_| is_host(text))?;
    Some(canonical_host(&authority(&url)))
}

/// Whether `text` is `HOST` or `HOST:PORT`, and nothing more.
pub fn is_host(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
        && Url::parse(&format!("https://{text}")).is_ok()
}

/// The OCI grammar, and the `+` of build metadata, which Flux would take too.
pub fn is_tag(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'.' | b'_' | b'-' | b'+'))
}

pub fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
            && hex.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_normalised_for_lookup() {
        for (text, normal) in [
            ("redis", "docker.io/library/redis"),
            ("registry-1.docker.io/redis", "docker.io/library/redis"),
            ("index.docker.io/acme/web", "docker.io/acme/web"),
            ("acme/web", "docker.io/acme/web"),
            ("localhost/web", "localhost/web"),
            ("registry:5000/a/b__c/d--e", "registry:5000/a/b__c/d--e"),
            ("[::1]:5000/web", "[::1]:5000/web"),
            ("GHCR.io/acme/web", "ghcr.io/acme/web"),
        ] {
            assert_eq!(Image::parse(text).unwrap().to_string(), normal);
        }
    }

    #[test]
    fn anything_but_a_name_is_refused() {
        for text in [
            "",
            "web:1",
            "a.io/web@sha256:0",
            "https://a.io/web",
            "a.io/Web",
            "a.io/../web",
            "u@a.io/web",
            "a.io/",
        ] {
            assert!(Image::parse(text).is_err(), "{text}");
        }
    }
}
