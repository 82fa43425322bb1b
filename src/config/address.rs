//! From a repository's URL to its forge, API address and project.

use std::path::Path;

use url::Url;

use super::forge_name::ForgeName;
use super::operator::RepoEntry;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::forge::{ForgeAddress, ForgeProvider};

#[derive(Debug)]
pub struct RepoLocation {
    pub git_url: String,
    /// Empty for a local repository. Only HTTP hosts have their port.
    pub host: String,
    pub key: String,
    /// The last two parts of the path.
    pub project: String,
    pub forge: Option<ForgeAddress>,
}

/// A git URL, taken apart.
struct RepoUrl {
    git_url: String,
    /// Where its web interface presumably is; `None` for a local repository.
    web: Option<Url>,
    /// The parts of the path, without `.git`.
    path: Vec<String>,
}

/// Why an entry names no repository. None repeats a URL, which might hold a secret.
#[derive(Debug)]
pub enum UrlError {
    NoUrl,
    HasLogin,
    NoProject,
    UnknownForge { host: String },
    NoApi,
    NeedlessApi,
}

impl From<UrlError> for Problem {
    fn from(error: UrlError) -> Self {
        match error {
            UrlError::NoUrl => Self::new(
                "the repository's URL is neither a git URL nor an existing folder",
                "write it as `https://HOST/OWNER/NAME`, `git@HOST:OWNER/NAME.git` or the path of a repository",
            ),
            UrlError::HasLogin => Self::new(
                "the URL holds a login or a query",
                "remove it, and put the token in IMAGEBUMP_TOKEN",
            ),
            UrlError::NoProject => {
                Self::new("the URL names no repository", "end it in `/OWNER/NAME`")
            }
            UrlError::UnknownForge { host } => Self::new(
                format!("the forge at {host} is not known"),
                format!(
                    "name it with `--forge` beside `--repo`, or `forge` in its entry of the settings: {}",
                    ForgeName::choices()
                ),
            ),
            UrlError::NoApi => Self::new(
                "the API's address is missing or not an HTTP URL",
                "give it with `--api-url`, or `apiUrl` in the settings, as `https://HOST/…`",
            ),
            UrlError::NeedlessApi => {
                Self::new("plain git has no API", "name the forge, or remove the API's address")
            }
        }
    }
}

impl RepoLocation {
    /// A relative local path starts at `folder`.
    pub fn of(entry: &RepoEntry, folder: &Path) -> Result<Self, Problem> {
        Ok(Self::at(&entry.url, entry, folder)?)
    }

    /// As [`Self::of`], with `url` in place of the entry's own.
    pub fn at(url: &str, entry: &RepoEntry, folder: &Path) -> Result<Self, UrlError> {
        let remote = RepoUrl::parse(url.trim(), folder)?;
        let host = remote.web.as_ref().map(authority).unwrap_or_default();
        let forge = match entry.forge.or_else(|| ForgeName::of_host(&host)) {
            Some(ForgeName::Forge(provider)) => {
                Some(remote.address(provider, entry.api_url.as_deref())?)
            }
            Some(ForgeName::PlainGit) if entry.api_url.is_none() => None,
            Some(ForgeName::PlainGit) => return Err(UrlError::NeedlessApi),
            None => return Err(UrlError::UnknownForge { host }),
        };
        let key = format!("{host}/{}", remote.path.join("/")).to_lowercase();
        let project = remote.path[remote.path.len().saturating_sub(2)..].join("/");
        Ok(Self { git_url: remote.git_url, host, key, project, forge })
    }

    pub fn provider(&self) -> Option<&'static dyn ForgeProvider> {
        self.forge.as_ref().map(|address| address.provider)
    }

    pub fn takes_token(&self) -> bool {
        self.forge.is_some() || is_http(&self.git_url)
    }
}

pub fn is_http(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// A page's path, less the one below which its forge lives. Only the API's address tells that.
pub fn below_mount<'a>(api: &Url, path: &'a [String]) -> &'a [String] {
    let parts = api.path().split('/').skip(1);
    let mount: Vec<_> =
        parts.take_while(|part| !["api", ""].contains(part)).map(str::to_owned).collect();
    path.strip_prefix(&mount[..]).unwrap_or(path)
}

fn without_login(url: Url) -> Result<Url, UrlError> {
    // The user of an SSH URL is no secret; over HTTP it can be the token.
    let has_user = url.scheme() != "ssh" && !url.username().is_empty();
    if has_user || url.password().is_some() || url.query().is_some() {
        return Err(UrlError::HasLogin);
    }
    Ok(url)
}

fn over_https(host: &str) -> Result<Url, UrlError> {
    Url::parse(&format!("https://{host}")).map_err(|_| UrlError::NoUrl)
}

impl RepoUrl {
    fn new(git_url: &str, web: Option<Url>, path: &str) -> Self {
        let parts = path.trim_end_matches('/').trim_end_matches(".git").split('/');
        let path = parts.filter(|part| !part.is_empty()).map(str::to_owned).collect();
        Self { git_url: git_url.to_owned(), web, path }
    }

    /// A URL, `USER@HOST:PATH` as scp has it, or a local path.
    fn parse(text: &str, folder: &Path) -> Result<Self, UrlError> {
        if text.contains("://") {
            return Self::of_url(text);
        }
        if let Some((login, path)) = text.split_once(':')
            && !login.contains('/')
            && !path.contains([':', '@'])
        {
            let host = login.rsplit('@').next().unwrap_or(login);
            return Ok(Self::new(text, Some(over_https(host)?), path));
        }
        let path = folder.join(text).canonicalize().ok().filter(|_| !text.is_empty());
        let path = path.as_deref().and_then(Path::to_str).ok_or(UrlError::NoUrl)?;
        Ok(Self::new(path, None, path))
    }

    fn of_url(text: &str) -> Result<Self, UrlError> {
        let url = without_login(Url::parse(text).map_err(|_| UrlError::NoUrl)?)?;
        let (git_url, web) = match url.scheme() {
            "https" | "http" => (url.as_str(), Some(url.join("/").map_err(|_| UrlError::NoUrl)?)),
            "ssh" | "git" => (text, Some(over_https(url.host_str().unwrap_or_default())?)),
            "file" => (text, None),
            _ => return Err(UrlError::NoUrl),
        };
        Ok(Self::new(git_url, web, url.path()))
    }

    fn address(
        &self,
        provider: &'static dyn ForgeProvider,
        api_url: Option<&str>,
    ) -> Result<ForgeAddress, UrlError> {
        let owner_at = self.path.len().checked_sub(2).ok_or(UrlError::NoProject)?;
        let api = match (api_url, &self.web) {
            (Some(given), _) => provider.complete_api_url(given.trim().trim_end_matches('/')),
            (None, Some(origin)) => provider.default_api_url(origin, &self.path[..owner_at]),
            (None, None) => return Err(UrlError::NoApi),
        };
        let api = Url::parse(&api).ok().filter(|url| is_http(url.as_str()));
        let api = without_login(api.ok_or(UrlError::NoApi)?)?;
        let project = if provider.info().has_subgroups && self.web.is_some() {
            below_mount(&api, &self.path)
        } else {
            &self.path[owner_at..]
        };
        Ok(ForgeAddress { provider, api, project: project.join("/") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(
        url: &str,
        forge: Option<ForgeName>,
        api: Option<&str>,
    ) -> Result<RepoLocation, Problem> {
        let entry = RepoEntry {
            url: url.to_owned(),
            forge,
            api_url: api.map(str::to_owned),
            ..RepoEntry::default()
        };
        RepoLocation::of(&entry, Path::new(""))
    }

    fn found(url: &str, forge: Option<ForgeName>, api: Option<&str>) -> String {
        let ForgeAddress { provider, api, project } =
            locate(url, forge, api).unwrap().forge.unwrap();
        format!("{provider:?} {api} {project}")
    }

    #[test]
    fn well_known_hosts_need_no_forge() {
        for (url, expected) in [
            ("https://github.com/acme/fleet", "github https://api.github.com/ acme/fleet"),
            ("https://GitHub.com/acme/fleet.git/", "github https://api.github.com/ acme/fleet"),
            ("git@github.com:acme/fleet.git", "github https://api.github.com/ acme/fleet"),
            ("https://acme.ghe.com/a/b", "github https://api.acme.ghe.com/ a/b"),
            ("ssh://git@gitlab.com:22/a/b/c.git", "gitlab https://gitlab.com/api/v4 a/b/c"),
            ("https://codeberg.org/a/b", "gitea https://codeberg.org/api/v1 a/b"),
        ] {
            assert_eq!(found(url, None, None), expected);
        }
    }

    #[test]
    fn self_hosted_forges_may_live_below_a_path() {
        assert_eq!(
            found("https://h.test:8443/a/b", ForgeName::parse("github"), None),
            "github https://h.test:8443/api/v3 a/b"
        );
        assert_eq!(
            found("http://h.test/git/a/b", ForgeName::parse("gitea"), None),
            "gitea http://h.test/git/api/v1 a/b"
        );
        for api in ["https://h.test/lab", "https://h.test/lab/api/v4/"] {
            assert_eq!(
                found("https://h.test/lab/a/b/c", ForgeName::parse("gitlab"), Some(api)),
                "gitlab https://h.test/lab/api/v4 a/b/c"
            );
        }
    }

    #[test]
    fn spellings_of_one_repository_share_a_key() {
        for url in ["https://github.com/Acme/fleet", "git@github.com:acme/fleet.git"] {
            assert_eq!(locate(url, None, None).unwrap().key, "github.com/acme/fleet");
        }
    }

    #[test]
    fn doubtful_urls_are_refused_without_being_repeated() {
        for url in [
            "https://github.com.evil.test/a/b",
            "https://s3cret@github.com/a/b",
            "https://u:s3cret@github.com/a/b",
            "u:s3cret@github.com/a/b",
            "https://github.com/acme",
            "github.com/acme/fleet",
            "ext::sh -c s3cret",
            "",
        ] {
            assert!(
                !format!("{:?}", locate(url, None, None).unwrap_err()).contains("s3cret"),
                "{url}"
            );
        }
    }
}
