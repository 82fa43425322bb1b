//! What the certificates or labels of two images say about their source, where that can be believed.

use std::sync::LazyLock;

use url::Url;

use super::OriginBasis;
use crate::domain::gates::signature::Certified;
use crate::domain::policy::version;
use crate::domain::types::registry::ImageDetails;
use crate::domain::types::text::{authority, regex};
use regex::Regex;

/// After one of these, a URL names something within a repository.
const INNER_PAGES: [&str; 9] =
    ["-", "tree", "blob", "src", "commit", "issues", "pull", "pulls", "releases"];
const MAX_PARTS: usize = 8;

static PATH_PART: LazyLock<Regex> = LazyLock::new(|| regex(r"^\.?[A-Za-z0-9_][A-Za-z0-9_.-]*$"));

static REVISION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:[0-9a-f]{7,64}|v?[0-9]+(?:\.[0-9A-Za-z_-]{1,30}){1,5})$"));

/// A repository that a label names. No part of it can change the shape of a URL.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceRepository {
    pub scheme: String,
    /// With its port, if that is not the scheme's own.
    pub host: String,
    pub path: Vec<String>,
}

/// An image, and the tag by which it goes.
pub struct Labelled<'a> {
    pub details: &'a ImageDetails,
    pub tag: Option<&'a str>,
}

/// The way from one image's source to another's.
#[derive(Debug, PartialEq)]
pub struct SourceRange {
    pub source: SourceRepository,
    pub basis: OriginBasis,
    /// Old and new. They differ.
    pub revisions: Option<[String; 2]>,
    /// Old and new, as tags or labels spell them.
    pub versions: Option<[String; 2]>,
}

impl SourceRepository {
    pub fn parse(label: &str) -> Option<Self> {
        let label = label.trim().trim_start_matches("git+");
        let url = match label.strip_prefix("git@").and_then(|rest| rest.split_once(':')) {
            Some((host, path)) => Url::parse(&format!("https://{host}/{path}")),
            None => Url::parse(label),
        };
        let url = url.ok().filter(|_| label.len() <= 400)?;
        let (scheme, host) = match url.scheme() {
            scheme @ ("https" | "http") => (scheme, authority(&url)),
            "ssh" | "git" => ("https", url.host_str()?.to_lowercase()),
            _ => return None,
        };
        let parts = url.path_segments()?.filter(|part| !part.is_empty()).enumerate();
        let path: Vec<_> = parts
            .take_while(|(index, part)| *index < 2 || !INNER_PAGES.contains(part))
            .map(|(_, part)| part.trim_end_matches(".git").to_owned())
            .collect();
        let is_plain = host.bytes().all(|b| b.is_ascii_alphanumeric() || b".-:".contains(&b))
            && (2..=MAX_PARTS).contains(&path.len())
            && path.iter().all(|part| PATH_PART.is_match(part));
        is_plain.then(|| Self { scheme: scheme.to_owned(), host, path })
    }

    /// Host and path.
    pub fn name(&self) -> String {
        format!("{}/{}", self.host, self.path.join("/"))
    }

    /// The page that compares two revisions. `route` is the forge's path to such pages.
    pub fn comparison(&self, from: &str, to: &str, route: &str) -> String {
        let page = match self.host.as_str() {
            "bitbucket.org" => format!("branches/compare/{to}%0D{from}"),
            _ => format!("{route}/{from}...{to}"),
        };
        format!("{}://{}/{page}", self.scheme, self.name())
    }

    /// Whether the last part of an image's path could be this repository's name.
    fn resembles(&self, image: &str) -> bool {
        let last = image.split('@').next().unwrap_or_default().rsplit('/').next();
        let image = last.and_then(|last| last.split(':').next()).unwrap_or_default();
        let words = |name: &str| format!("-{}-", name.to_lowercase().replace(['_', '.'], "-"));
        let (own, image) = (words(self.path.last().map_or("", String::as_str)), words(image));
        own.contains(&image) || image.contains(&own)
    }
}

impl Labelled<'_> {
    fn label(&self, name: &str, older: &str) -> Option<&str> {
        let older = || self.details.labels.get(&format!("org.label-schema.{older}"));
        let found = self.details.label(name).or_else(|| older().map(String::as_str));
        found.map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn source(&self) -> Option<SourceRepository> {
        SourceRepository::parse(self.label("source", "vcs-url")?)
    }

    /// Flux's artifacts have `BRANCH@sha1:COMMIT`.
    fn revision(&self) -> Option<&str> {
        let revision = self.label("revision", "vcs-ref")?.rsplit([':', '/']).next()?;
        REVISION.is_match(revision).then_some(revision)
    }

    fn version(&self) -> Option<&str> {
        [self.tag, self.label("version", "version")]
            .into_iter()
            .flatten()
            .find(|text| version(text).is_some())
    }

    /// Whether the tag bears the labels out, or belies them; `None` if it does neither.
    fn fits_tag(&self) -> Option<bool> {
        let tag = self.tag?;
        if self
            .revision()
            .and_then(|revision| revision.get(..7))
            .is_some_and(|revision| tag.contains(revision))
        {
            return Some(true);
        }
        let labelled = version(self.label("version", "version")?)?;
        let tagged = version(tag)?;
        // A tag such as `1.2` stands for any patch.
        Some(labelled == tagged || (tagged[2] == 0 && labelled[..2] == tagged[..2]))
    }

    fn is_of_base(&self, source: &SourceRepository) -> bool {
        self.details.label("base.name").is_some_and(|base| source.resembles(base))
    }
}

impl SourceRange {
    /// `None` if the labels do not lead from one image to the other, or seem to be a base image's.
    pub fn between(image: &str, ends: &[Labelled<'_>; 2]) -> Option<Self> {
        let [old, new] = ends;
        let source = new.source()?;
        old.source().filter(|other| other.name().eq_ignore_ascii_case(&source.name()))?;
        let is_confirmed =
            source.resembles(image) || ends.iter().all(|end| end.fits_tag() == Some(true));
        let is_belied =
            ends.iter().any(|end| end.fits_tag() == Some(false) || end.is_of_base(&source));
        let pair = |old: Option<&str>, new: Option<&str>| Some([old?, new?].map(str::to_owned));
        let revisions = pair(old.revision(), new.revision());
        let stands_still = |[old, new]: &[String; 2]| old.starts_with(new) || new.starts_with(old);
        let is_believed = match &revisions {
            Some(revisions) => !stands_still(revisions) && (is_confirmed || !is_belied),
            None => is_confirmed,
        };
        let versions = pair(old.version(), new.version());
        is_believed.then_some(Self { source, basis: OriginBasis::Labels, revisions, versions })
    }

    /// By the new image's certificate, which no label can overrule. The old revision is from one of
    /// `earlier`, the old image's certificates, if the same repository's CI got it.
    pub fn certified(
        signed: &Certified,
        earlier: &[Certified],
        [old, new]: &[Labelled<'_>; 2],
    ) -> Option<Self> {
        let source = SourceRepository::parse(signed.repository.as_deref()?)?;
        let commit = |signed: &Certified| signed.commit.clone().filter(|id| REVISION.is_match(id));
        let is_sibling = |other: &&Certified| {
            (&other.issuer, &other.repository) == (&signed.issuer, &signed.repository)
        };
        let is_same = |other: SourceRepository| other.name().eq_ignore_ascii_case(&source.name());
        let labelled = old.revision().filter(|_| old.source().is_some_and(is_same));
        let first = earlier.iter().filter(is_sibling).min_by_key(|other| other.time);
        let (from, basis) = match (first.and_then(commit), labelled) {
            (Some(from), _) => (Some(from), OriginBasis::Certificates),
            (None, Some(from)) => (Some(from.to_owned()), OriginBasis::CertificateAndLabel),
            (None, None) => (None, OriginBasis::Certificate),
        };
        let to = commit(signed)?;
        let revisions = from.filter(|from| !to.starts_with(from)).map(|from| [from, to]);
        let versions =
            old.version().zip(new.version()).map(|(old, new)| [old, new].map(str::to_owned));
        Some(Self { source, basis, revisions, versions })
    }

    /// The way back, for a downgrade.
    pub fn reversed(mut self) -> Self {
        self.revisions.iter_mut().chain(&mut self.versions).for_each(|ends| ends.reverse());
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_gives_a_plain_repository_or_nothing() {
        for label in [
            "https://GitHub.com/acme/web",
            "git+https://token@github.com/acme/web.git#1a2b3c:debian",
            "git@github.com:acme/web.git",
            "ssh://git@github.com:22/acme/web/",
            "https://github.com/acme/web/tree/main/images?x=(",
            "https://github.com/acme/web/issues/1",
        ] {
            assert_eq!(
                SourceRepository::parse(label).unwrap().name(),
                "github.com/acme/web",
                "{label}"
            );
        }
        for label in [
            "javascript:alert(1)//a/b",
            "https://github.com/acme",
            "https://github.com/acme/web) @all (",
            "https://github.com/acme/%2e%2e%2fadmin",
            "https://github.com/acme/...git",
            "https://a)b.test/acme/web",
            "acme/web",
        ] {
            assert_eq!(SourceRepository::parse(label), None, "{label}");
        }
    }

    /// Of the image `acme/web` from 1.0.0 to 1.1.0. Each side's labels are `NAME=VALUE` words.
    fn is_linked(repository: &str, sides: [&str; 2]) -> bool {
        let details = sides.map(|words| {
            let words = format!("source=https://h.test/{repository} {words}");
            let pairs = words.split(' ').filter_map(|word| word.split_once('='));
            let label = |(name, value): (&str, &str)| {
                (format!("org.opencontainers.image.{name}"), value.to_owned())
            };
            ImageDetails {
                chart: None,
                digest: String::new(),
                platforms: Vec::new(),
                labels: pairs.map(label).collect(),
                annotations: Default::default(),
                built: None,
                pushed: None,
                runtime: None,
            }
        });
        let end = |index: usize, tag| Labelled { details: &details[index], tag: Some(tag) };
        SourceRange::between("acme/web", &[end(0, "1.0.0"), end(1, "1.1.0")]).is_some()
    }

    #[test]
    fn labels_that_seem_inherited_give_no_link() {
        let (old, new) = ("revision=aaaaaaa", "revision=bbbbbbb");
        let with = |more: &str| [old, new].map(|tag| format!("{tag} {more}"));
        let linked = |repository, [old, new]: [String; 2]| is_linked(repository, [&old, &new]);
        assert!(is_linked("acme/shop", [old, new]));
        assert!(is_linked("acme/docker-web", ["", ""]));
        assert!(is_linked("acme/shop", ["version=v1.0.0", "version=v1.1.0"]));
        assert!(linked("acme/web", with("version=22.04")));

        assert!(!is_linked("acme/web", [old, old]));
        assert!(!is_linked("acme/shop", ["", ""]));
        assert!(!is_linked("acme/web", [old, "revision=bbbbbbb source=https://h.test/a/other"]));
        assert!(!linked("nginx/nginx", with("version=1.27.3")));
        assert!(!linked("base/docker-nginx", with("base.name=docker.io/library/nginx:1")));
    }
}
