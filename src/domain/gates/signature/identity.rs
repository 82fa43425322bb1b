//! A keyless identity in `verify`, and whether a certificate is for it.

use url::Url;

use super::keyless::Certified;
use crate::domain::types::text::authority;
use crate::go::regexp::{FREE, Pattern};

/// Anyone can have an address at these.
const OPEN_MAIL_DOMAINS: [&str; 6] = [
    "gmail.com",
    "hotmail.com",
    "icloud.com",
    "outlook.com",
    "proton.me",
    "users.noreply.github.com",
];

/// All that is given must fit. There is always a subject or a repository.
#[derive(Clone, Debug)]
pub struct KeylessIdentity {
    issuer: String,
    /// Anchored at both ends.
    subject: Option<Pattern>,
    /// `HOST/OWNER/NAME`, in lower case.
    pub repository: Option<String>,
}

impl KeylessIdentity {
    pub fn new(
        issuer: Option<&str>,
        subject: Option<&str>,
        repository: Option<&str>,
    ) -> Result<Self, String> {
        let repository = repository.map(read_repository).transpose()?;
        let issuer = match (issuer, &repository) {
            (Some(issuer), _) => read_issuer(issuer)?,
            (None, Some(repository)) => usual_issuer(repository)?,
            (None, None) => {
                return Err(
                    "`subject` needs `issuer`, or else any issuer could vouch for it".into()
                );
            }
        };
        let subject = subject.map(read_subject).transpose()?;
        match (&subject, &repository) {
            (None, None) => Err("`issuer` alone would accept anyone who has an account there; \
                                 add `subject` or `repository`"
                .to_owned()),
            (Some(subject), None) if !subject.outlines().iter().all(|one| has_owner(one)) => {
                Err("`subject` would accept anyone who chooses a name that fits; spell out the \
                     host and owner, as in `https://github.com/acme/.*`, or your own domain, as in \
                     `.*@example.com`"
                    .to_owned())
            }
            _ => Ok(Self { issuer, subject, repository }),
        }
    }

    /// The repository is tested against the one whose run got the certificate. The subject does not
    /// tell that: it names a reusable workflow, whoever called it.
    pub fn accepts(&self, signed: &Certified) -> bool {
        let is_source = |own: &String| {
            signed.repository.as_deref().and_then(|url| read_repository(url).ok()).as_ref()
                == Some(own)
        };
        self.issuer == signed.issuer
            && self.subject.as_ref().is_none_or(|subject| subject.is_match(&signed.subject))
            && self.repository.as_ref().is_none_or(is_source)
    }

    pub fn fingerprint(&self) -> String {
        let subject = self.subject.as_ref().map(Pattern::to_string).unwrap_or_default();
        format!("{} {} {subject}", self.issuer, self.repository.as_deref().unwrap_or_default())
    }
}

/// Flux takes a pattern here, so one that only spells out a URL is read as that URL.
fn read_issuer(text: &str) -> Result<String, String> {
    let url = text.trim_start_matches('^').trim_end_matches('$').replace("\\.", ".");
    let is_plain = !url.contains(['*', '+', '?', '|', '(', '[', '\\', ' ']);
    match is_plain && Url::parse(&url).is_ok_and(|url| url.scheme().starts_with("http")) {
        true => Ok(url),
        false => Err("`issuer` must be one URL and no pattern, such as \
                      `https://token.actions.githubusercontent.com`"
            .to_owned()),
    }
}

fn read_subject(text: &str) -> Result<Pattern, String> {
    // It is compiled by itself first, so that `a)|(b` cannot get out of the anchors.
    let anchored = Pattern::new(text).and_then(|_| Pattern::new(&format!("^(?:{text})$")));
    anchored.map_err(|why| format!("`subject` is no regular expression: {why}"))
}

fn read_repository(text: &str) -> Result<String, String> {
    let name = text.strip_prefix("https://").unwrap_or(text);
    let name = name.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
    let is_part = |part: &str| {
        !["", ".", ".."].contains(&part)
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    let is_host =
        |host| Url::parse(&format!("https://{host}")).is_ok_and(|url| authority(&url) == host);
    match name.split_once('/') {
        Some((host, path))
            if is_host(host) && path.contains('/') && path.split('/').all(is_part) =>
        {
            Ok(name)
        }
        _ => {
            Err("`repository` must be one repository with its host, such as `github.com/acme/web`"
                .to_owned())
        }
    }
}

/// The issuer of the tokens that a hosted forge gives to its CI jobs.
fn usual_issuer(repository: &str) -> Result<String, String> {
    match repository.split('/').next().unwrap_or_default() {
        "github.com" => Ok("https://token.actions.githubusercontent.com".to_owned()),
        "gitlab.com" => Ok("https://gitlab.com".to_owned()),
        host if host.ends_with(".ghe.com") => Ok(format!("https://token.actions.{host}")),
        host => Err(format!(
            "a `repository` at {host} needs `issuer`, the URL that issues its CI's tokens"
        )),
    }
}

/// Whether a subject of this outline is in somebody's hands: a URL's host and first part are fixed,
/// or an address's domain is.
fn has_owner(outline: &str) -> bool {
    let Some((fixed, _)) = outline.split_once(FREE) else { return true };
    match fixed.split_once("://") {
        Some((_, rest)) => rest.matches('/').count() >= 2,
        None => outline.rsplit_once('@').is_some_and(|(_, domain)| {
            !domain.contains([FREE, '/']) && !OPEN_MAIL_DOMAINS.contains(&domain)
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ISSUER: Option<&str> = Some("https://issuer.test");

    #[test]
    fn a_subject_must_fix_an_owner() {
        let is_taken = |subject| KeylessIdentity::new(ISSUER, Some(subject), None).is_ok();
        for subject in [
            "release@example.com",
            "someone@gmail.com",
            r".+@example\.com",
            "^https://github.com/acme/.*$",
            r"(?i)https://github\.com/(acme|Other)/[^/]+/\.github/workflows/a\.ya?ml@refs/tags/v.*",
            "spiffe://example.com/ci/.*",
        ] {
            assert!(is_taken(subject), "{subject}");
        }
        for subject in [
            ".*",
            r"^\S+$",
            ".+@.+",
            ".*@gmail.com",
            ".*example.com",
            ".*/acme/web/.*",
            ".*@refs/heads/main",
            "https://github.com/.*",
            "https://github.com/acme.*",
            "https://github.com/[^/]+/web/.*",
            "https://github.com/acme/.*|.*",
            "(https://github.com/acme/)?.*",
            "a@example.com)|(b",
        ] {
            assert!(!is_taken(subject), "{subject}");
        }
    }

    #[test]
    fn what_people_paste_gives_the_same_identity() {
        let read = |issuer, repository| {
            KeylessIdentity::new(issuer, None, Some(repository)).unwrap().fingerprint()
        };
        let plain = read(None, "github.com/acme/web");
        assert_eq!(read(None, "https://GitHub.com/Acme/Web.git"), plain);
        let as_in_flux = Some(r"^https://token\.actions\.githubusercontent\.com$");
        assert_eq!(read(as_in_flux, "github.com/acme/web/"), plain);
    }
}
