//! Finds a repository's token in the environment.

use secrecy::SecretString;

use super::Entry;
use super::address::Location;
use crate::diagnostic::Problem;
use crate::forge::Kind;
use crate::http::authority;

const OWN_VARIABLE: &str = "IMAGEBUMP_TOKEN";

/// Whether one token for all of these would reach more than one service.
pub fn spans_hosts(locations: &[Location]) -> bool {
    let with_token: Vec<_> = locations.iter().filter(|location| location.takes_token()).collect();
    let apis: Vec<_> =
        with_token.iter().filter_map(|l| l.forge.as_ref()).map(|f| authority(&f.api)).collect();
    with_token.windows(2).any(|pair| pair[0].host != pair[1].host)
        || apis.windows(2).any(|pair| pair[0] != pair[1])
}

pub fn find(
    entry: &Entry,
    location: &Location,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<SecretString>, Problem> {
    if !location.takes_token() {
        return Ok(None);
    }
    let names: &[&str] =
        match (&entry.token_env, location.forge.as_ref().map(|address| address.kind)) {
            (Some(name), _) => &[name],
            (None, Some(Kind::GitHub)) => &[OWN_VARIABLE, "GITHUB_TOKEN", "GH_TOKEN"],
            (None, Some(Kind::GitLab)) => &[OWN_VARIABLE, "GITLAB_TOKEN"],
            (None, Some(Kind::Gitea)) => &[OWN_VARIABLE, "GITEA_TOKEN", "FORGEJO_TOKEN"],
            (None, None) => &[OWN_VARIABLE],
        };
    // A secret from a file often ends in a newline.
    let value = |name: &str| {
        variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    };
    match names.iter().find_map(|name| Some((name, value(name)?))) {
        Some((_, token)) if token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Ok(Some(token.into()))
        }
        Some((name, _)) => {
            let cause = format!(
                "the token in {} has blanks or other characters that no token has",
                shown(name)
            );
            Err(Problem::new(cause, "set the variable to the token alone"))
        }
        None if location.forge.is_none() && entry.token_env.is_none() => Ok(None),
        None => {
            let names: Vec<_> = names.iter().map(|name| shown(name)).collect();
            Err(Problem::new("there is no token", format!("set {}", names.join(" or "))))
        }
    }
}

/// People paste the token itself into `tokenEnv`, so only a conventional name is repeated.
fn shown(name: &str) -> &str {
    let conventional = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    if conventional { name } else { "the variable that `tokenEnv` names" }
}
