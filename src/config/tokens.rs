//! Chooses a repository's token or GitHub App.

use secrecy::ExposeSecret;
use url::Url;

use super::address::RepoLocation;
use super::keys;
use super::keys::AppSettings;
use super::operator::RepoEntry;
use super::secrets::SecretSources;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::authority;
use crate::forge::{ForgeCredential, ForgeKind};
use crate::sys::secret::Secret;

const OWN_VARIABLE: &str = "IMAGEBUMP_TOKEN";
const JOB_VARIABLE: &str = "CI_JOB_TOKEN";
const JOB_PREFIX: &str = "glcbt-";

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
        has_app && !names_own(entry) && location.kind() == Some(ForgeKind::GitHub)
    };
    let app_is_safe = !spans_hosts(all().filter(|(e, l)| takes_app(e, l)).map(|(_, l)| l));
    let doubtful = all().position(|(entry, location)| {
        location.takes_token() && !names_own(entry) && !(app_is_safe && takes_app(entry, location))
    });
    doubtful.filter(|_| spans_hosts(locations.iter()))
}

fn names_own(entry: &RepoEntry) -> bool {
    entry.names_token() || entry.github_app.is_some()
}

fn spans_hosts<'a>(locations: impl Iterator<Item = &'a RepoLocation>) -> bool {
    let with_token: Vec<_> = locations.filter(|location| location.takes_token()).collect();
    let apis: Vec<_> =
        with_token.iter().filter_map(|l| l.forge.as_ref()).map(|f| authority(&f.api)).collect();
    with_token.windows(2).any(|pair| pair[0].host != pair[1].host)
        || apis.windows(2).any(|pair| pair[0] != pair[1])
}

/// The entry's own, else an App, else the usual variables. `app` is the one for all entries.
pub fn find(
    entry: &RepoEntry,
    location: &RepoLocation,
    app: Option<&AppSettings>,
    sources: &SecretSources,
) -> Result<Option<Access>, Problem> {
    let github = location.forge.as_ref().filter(|address| address.kind == ForgeKind::GitHub);
    if entry.github_app.is_some() && (github.is_none() || entry.names_token()) {
        let cause = "`githubApp` is for a GitHub repository that names no token";
        return Err(Problem::new(cause, "remove it, or the token; or add `forge: github`"));
    }
    if !location.takes_token() {
        return Ok(None);
    }
    if let Some(token) = sources.named("token", &entry.token_env, &entry.token_file)? {
        return with_token(token, location.kind(), sources).map(Some);
    }
    if let Some(address) = github
        && let Some(app) = keys::app(entry.github_app.as_ref().or(app), sources)?
    {
        return Ok(Some(Access { credential: app.on(address), user: "x-access-token" }));
    }
    let usual = usual_variables(location, sources);
    let own = sources.usual(OWN_VARIABLE)?;
    match (own.or_else(|| usual.iter().find_map(|name| sources.variable(name))), location.kind()) {
        (Some(token), kind) => with_token(token, kind, sources).map(Some),
        (None, None) => Ok(None),
        (None, Some(ForgeKind::GitLab)) if sources.value(JOB_VARIABLE).is_some() => {
            Err(job_token(&format!("there is no token but {JOB_VARIABLE}")))
        }
        (None, Some(_)) => Err(Problem::new(
            "there is no token",
            format!("set {OWN_VARIABLE} or {}", usual.join(" or ")),
        )),
    }
}

fn usual_variables(location: &RepoLocation, sources: &SecretSources) -> &'static [&'static str] {
    match location.kind() {
        Some(ForgeKind::GitHub) if is_elsewhere(location, sources) => &["GH_TOKEN"],
        Some(ForgeKind::GitHub) => &["GITHUB_TOKEN", "GH_TOKEN"],
        Some(ForgeKind::GitLab) => &["GITLAB_TOKEN"],
        Some(ForgeKind::Gitea) => &["GITEA_TOKEN", "FORGEJO_TOKEN"],
        None => &[],
    }
}

/// The Action supplies `GITHUB_TOKEN` unasked, so it names the one server that may see it.
fn is_elsewhere(location: &RepoLocation, sources: &SecretSources) -> bool {
    let is_here =
        |server: &str| Url::parse(server).is_ok_and(|url| authority(&url) == location.host);
    sources.value("IMAGEBUMP_GITHUB_TOKEN_FOR").is_some_and(|server| !is_here(&server))
}

fn with_token(
    token: Secret,
    kind: Option<ForgeKind>,
    sources: &SecretSources,
) -> Result<Access, Problem> {
    let of_job = token.word().is_ok_and(|word| {
        let word = word.expose_secret();
        word.starts_with(JOB_PREFIX) || sources.value(JOB_VARIABLE).is_some_and(|job| job == word)
    });
    let user = match kind {
        Some(ForgeKind::GitLab) if of_job => {
            return Err(job_token(&format!("{} holds a job's {JOB_VARIABLE}", token.origin)));
        }
        Some(ForgeKind::GitLab) => "oauth2",
        None if of_job => "gitlab-ci-token",
        _ => "x-access-token",
    };
    Ok(Access { credential: ForgeCredential::Token(token), user })
}

fn job_token(finding: &str) -> Problem {
    Problem::new(
        format!("{finding}, which GitLab does not let create or edit merge requests"),
        "put a project, group or personal access token with the scope `api` and the Developer role in GITLAB_TOKEN",
    )
}
