//! Chooses a repository's token or GitHub App.

use super::address::RepoLocation;
use super::keys;
use super::keys::AppSettings;
use super::operator::RepoEntry;
use super::secrets::SecretSources;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::forge::{FORGES, ForgeCredential, ForgeProvider, ReadVariable};
use crate::sys::secret::Secret;

const OWN_VARIABLE: &str = "IMAGEBUMP_TOKEN";
/// The name that goes with a token at a plain git remote.
const PLAIN_GIT_USER: &str = "x-access-token";

/// How to log in to one repository over HTTP.
#[derive(Clone)]
pub struct Access {
    pub credential: ForgeCredential,
    /// The name that goes with the token in git.
    pub user: &'static str,
}

/// The first repository that must name its token, because the usual one could reach a service that
/// it is not for. The settings' App serves GitHub's repositories if those are on one host.
pub fn first_in_doubt(
    entries: &[RepoEntry],
    locations: &[RepoLocation],
    has_app: bool,
) -> Option<usize> {
    let all = || entries.iter().zip(locations);
    let takes_app = |entry: &RepoEntry, location: &RepoLocation| {
        has_app
            && !names_credential(entry)
            && location.provider().is_some_and(|provider| provider.info().app_login.is_some())
    };
    let app_is_safe = !spans_hosts(
        all().filter(|(entry, location)| takes_app(entry, location)).map(|(_, location)| location),
    );
    let doubtful = all().position(|(entry, location)| {
        location.takes_token()
            && !names_credential(entry)
            && !(app_is_safe && takes_app(entry, location))
    });
    doubtful.filter(|_| spans_hosts(locations.iter()))
}

fn names_credential(entry: &RepoEntry) -> bool {
    entry.names_token() || entry.app.is_some()
}

fn spans_hosts<'a>(locations: impl Iterator<Item = &'a RepoLocation>) -> bool {
    let with_token: Vec<_> = locations.filter(|location| location.takes_token()).collect();
    let apis: Vec<_> = with_token
        .iter()
        .filter_map(|location| location.forge.as_ref())
        .map(|forge| authority(&forge.api))
        .collect();
    with_token.windows(2).any(|pair| pair[0].host != pair[1].host)
        || apis.windows(2).any(|pair| pair[0] != pair[1])
}

/// The entry's token, else an App, else the usual variables. `app` is the one for all entries.
pub fn find(
    entry: &RepoEntry,
    location: &RepoLocation,
    app: Option<&AppSettings>,
    sources: &SecretSources,
) -> Result<Option<Access>, Problem> {
    let with_apps = location
        .forge
        .as_ref()
        .and_then(|address| Some((address, address.provider.info().app_login?)));
    if entry.app.is_some() && (with_apps.is_none() || entry.names_token()) {
        let cause = "`githubApp` is for a GitHub repository that names no token";
        return Err(Problem::new(cause, "remove it, or the token; or add `forge: github`"));
    }
    if !location.takes_token() {
        return Ok(None);
    }
    let (provider, variable) = (location.provider(), &|name: &str| sources.value(name));
    if let Some(token) = sources.named("token", &entry.token_env, &entry.token_file)? {
        return with_token(token, provider, variable).map(Some);
    }
    if let Some((address, login)) = with_apps
        && let Some((id, key)) = keys::app(entry.app.as_ref().or(app), sources)?
    {
        let user = address.provider.info().git_user;
        return Ok(Some(Access { credential: login(&id, key, address)?, user }));
    }
    let usual =
        provider.map_or(&[][..], |provider| provider.token_variables(&location.host, variable));
    let token = sources.usual(OWN_VARIABLE)?;
    match (token.or_else(|| usual.iter().find_map(|name| sources.variable(name))), provider) {
        (Some(token), _) => with_token(token, provider, variable).map(Some),
        (None, None) => Ok(None),
        (None, Some(provider)) => {
            provider.check_token(None, variable)?;
            Err(Problem::new(
                "there is no token",
                format!("set {OWN_VARIABLE} or {}", usual.join(" or ")),
            ))
        }
    }
}

fn with_token(
    token: Secret,
    provider: Option<&dyn ForgeProvider>,
    variable: ReadVariable,
) -> Result<Access, Problem> {
    let user = match provider {
        Some(provider) => {
            provider.check_token(Some(&token), variable)?;
            provider.info().git_user
        }
        None => FORGES
            .iter()
            .find_map(|forge| forge.plain_git_user(&token, variable))
            .unwrap_or(PLAIN_GIT_USER),
    };
    Ok(Access { credential: ForgeCredential::Token(token), user })
}
