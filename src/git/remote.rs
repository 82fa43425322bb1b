//! A remote repository: how to log in, how long to wait for it, and what branches it has.

use std::future::pending;
use std::path::Path;
use std::process::Output;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use url::Url;

use super::command::Git;
use super::errors::{GitError, NETWORK};
use super::sign::Signing;
use super::ssh;
use super::ssh::Ssh;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::Refs;
use crate::domain::types::text::authority;
use crate::sys::http::Http;
use crate::sys::process::Prompts;
use crate::sys::retry::{HostRetries, RateLimits, RetryDecision};
use crate::sys::secret::Tokens;

/// The remote's name in every command. It is never saved, and nor is its login.
pub const NAME: &str = "imagebump";
const NO_REPOSITORY: &str = "/dev/null";

const ACCESS: &str = "check the URL, and that the token or SSH key has access to the repository";
const LOG_IN: &str = "set a token that is valid for this host and may read the repository";
const QUEUED: &str = "wait until its pull request has left the merge queue";
const MOVED: &str = "the repository has moved: give its new URL, since a token follows no redirect";

#[derive(Clone)]
pub struct Remote {
    pub url: String,
    login: Option<GitLogin>,
    /// `None` leaves the choice of `ssh` to git.
    ssh: Option<Ssh>,
    pub(super) signing: Signing,
    pub(super) host: HostRetries,
    rate_limits: RateLimits,
}

/// For HTTP only.
#[derive(Clone)]
pub struct GitLogin {
    pub user: &'static str,
    pub tokens: Arc<dyn Tokens>,
}

pub struct RemoteFailure {
    pub problem: Problem,
    pub error: GitError,
}

type Outcome = Result<Vec<u8>, RemoteFailure>;

impl RemoteFailure {
    /// Git could not be run.
    pub(super) fn local(problem: Problem) -> Self {
        Self { problem, error: GitError::Unknown }
    }

    /// No answer came, so neither the cache nor the request is to blame.
    fn unreachable(problem: Problem) -> Self {
        Self { problem, error: GitError::Unreachable(NETWORK) }
    }
}

pub(super) fn retry_decision<T>(outcome: &Result<T, RemoteFailure>) -> RetryDecision {
    outcome
        .as_ref()
        .map_or_else(|failure| failure.error.retry_decision(), |_| RetryDecision::Answered)
}

/// Repositories on one server share a budget. The server's API has its own, since either may work
/// while the other hangs.
fn server(url: &str) -> String {
    let name = match Url::parse(url).ok().filter(Url::has_host) {
        Some(url) => authority(&url),
        None if ssh::is_ssh(url) => {
            url.split(':').next().and_then(|login| login.rsplit('@').next()).unwrap_or(url).into()
        }
        None => url.to_owned(),
    };
    format!("git at {name}")
}

impl Remote {
    pub fn new(
        url: &str,
        login: Option<GitLogin>,
        ssh: Ssh,
        signing: Signing,
        http: &Http,
    ) -> Self {
        let (ssh, host) = (ssh::is_ssh(url).then_some(ssh), http.retries().host(&server(url)));
        let rate_limits = http.retries().rate_limits().clone();
        Self { url: url.to_owned(), login, ssh, signing, host, rate_limits }
    }

    /// Git with the login of this moment. Even a local command may fetch an object that it lacks.
    pub(super) async fn git<'a>(&self, dir: &'a Path) -> Result<Git<'a>, Problem> {
        let mut git = Git::at(dir);
        git.set(&format!("remote.{NAME}.url"), &self.url);
        git.set(&format!("remote.{NAME}.promisor"), "true");
        git.set(&format!("remote.{NAME}.partialCloneFilter"), "blob:none");
        // A connection that stands still is given up.
        git.set("http.lowSpeedLimit", "1");
        git.set("http.lowSpeedTime", &(self.host.budget() / 3 * 2).as_secs().max(1).to_string());
        if let Some(GitLogin { user, tokens }) = &self.login {
            let token = tokens.token().await?;
            let pair = BASE64_STANDARD.encode(format!("{user}:{}", token.expose_secret()));
            // An empty value clears what other configuration has set.
            let header = format!("http.{}.extraHeader", self.url);
            git.set(&header, "");
            git.set(&header, &format!("Authorization: Basic {pair}"));
            git.set("credential.helper", "");
            git.variables.push(("GIT_ASKPASS", "".into()));
            // After a redirect, git would send the header to the new host too.
            git.set(&format!("http.{}.followRedirects", self.url), "false");
            git.secrets = vec![pair.into(), token];
        }
        if self.login.is_none() && self.ssh.is_none() {
            // Git may then run the user's credential helper or SSH command.
            git.prompts = Prompts::Possible;
        }
        self.ssh.iter().try_for_each(|ssh| ssh.equip(&mut git))?;
        Ok(git)
    }

    /// Does `work` with the login. It is done again after a rate limit, while a new token is not
    /// known yet, and once if the token was refused and there is a newer one.
    pub(super) async fn logged_in<'a, T, F>(
        &self,
        dir: &'a Path,
        work: impl Fn(Arc<Git<'a>>) -> F,
    ) -> Result<T, RemoteFailure>
    where
        F: Future<Output = Result<Result<T, RemoteFailure>, Problem>>,
    {
        let tokens = self.login.as_ref().map(|login| &*login.tokens);
        let mut request = self.rate_limits.quota(&server(&self.url), tokens).request(true);
        let mut renewed = false;
        loop {
            let limited = |problem| RemoteFailure { problem, error: GitError::RateLimited };
            request.wait().await.map_err(limited)?;
            let git = Arc::new(self.git(dir).await.map_err(RemoteFailure::unreachable)?);
            let outcome = work(git.clone()).await.map_err(RemoteFailure::unreachable)?;
            let error = outcome.as_ref().err().map(|failure| failure.error);
            match (error, tokens.zip(git.secrets.last())) {
                // Git does not pass on `Retry-After`.
                (Some(GitError::RateLimited), _) => request.refused(None),
                (Some(GitError::Login | GitError::NotFound), Some((tokens, token)))
                    if tokens.wait_if_new(token).await => {}
                (Some(GitError::Login), Some((tokens, token)))
                    if !renewed && tokens.replace(token).await =>
                {
                    renewed = true;
                }
                _ => {
                    request.passed(None);
                    return outcome;
                }
            }
        }
    }

    /// One run of a command that talks to the server. The caller bounds its time.
    pub(super) async fn once(&self, git: Arc<Git<'_>>, args: &[&str], input: &[u8]) -> Outcome {
        let ran = git.run_within(args, input, Duration::MAX).await;
        let output = ran.map_err(RemoteFailure::local)?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(&git, args, &output))
        }
    }

    /// What the output of a command that failed means.
    pub(super) fn failure(&self, git: &Git<'_>, args: &[&str], output: &Output) -> RemoteFailure {
        let Output { stdout, stderr, .. } = output;
        // A push gives its refusal on standard output.
        let stdout = String::from_utf8_lossy(stdout);
        let refusal = stdout.lines().find_map(|line| line.strip_prefix('!')?.rsplit('\t').next());
        let said = format!("{} {}", refusal.unwrap_or_default(), String::from_utf8_lossy(stderr));
        let said = said.replace("remote: ", "");
        let error = GitError::of(&said);
        let with = |remedy| git.failure(args, said.as_bytes(), remedy);
        let problem = match error {
            GitError::Login if self.login.is_some() => {
                Problem::new("the git server refused the token", LOG_IN)
            }
            GitError::Login => Problem::new("the git server wants a login", LOG_IN),
            GitError::Moved => with(MOVED),
            GitError::Queued => with(QUEUED),
            GitError::Passing | GitError::RateLimited => with(NETWORK),
            GitError::Unreachable(remedy) | GitError::Refused(remedy) => with(remedy),
            GitError::NotFound | GitError::Unknown => with(ACCESS),
        };
        RemoteFailure { problem, error }
    }

    /// Asks for the refs, which the server lists at once if it is up.
    async fn ask(&self, git: Arc<Git<'_>>) -> Result<Result<Refs, RemoteFailure>, Problem> {
        self.host.call(&self.url, || self.list_refs_once(git.clone()), retry_decision).await
    }

    /// One run of a command that may rightly take minutes. Git cannot limit the time to connect,
    /// so when it takes long, a short question tells a busy server from a dead one.
    pub(super) async fn watched(&self, git: Arc<Git<'_>>, args: &[&str], input: &[u8]) -> Outcome {
        let dead = async {
            tokio::time::sleep(self.host.budget() / 6).await;
            match self.ask(git.clone()).await {
                Err(problem) => problem,
                Ok(_) => pending().await,
            }
        };
        tokio::select! {
            outcome = self.once(git.clone(), args, input) => outcome,
            problem = dead => Err(RemoteFailure::unreachable(problem)),
        }
    }

    pub(super) async fn transfer(&self, dir: &Path, args: &[&str], input: &[u8]) -> Outcome {
        self.logged_in(dir, |git| {
            self.host.transfer(
                &self.url,
                move || self.watched(git.clone(), args, input),
                retry_decision,
            )
        })
        .await
    }

    /// The remote at the address that answers, and its branches. GitLab redirects a URL without
    /// `.git`, and with a login no redirect is followed.
    pub async fn locate(mut self) -> Result<(Self, Refs), Problem> {
        if self.ssh.as_ref().is_some_and(|ssh| !ssh.is_given()) && ssh::has_own_command().await {
            self.ssh = None;
        }
        let redirected = match self.list_refs().await {
            Ok(refs) => return Ok((self, refs)),
            Err(RemoteFailure { error: GitError::Moved, problem }) => problem,
            Err(failure) => return Err(failure.problem),
        };
        let url = format!("{}.git", self.url.trim_end_matches('/').trim_end_matches(".git"));
        let remote = Self { url, ..self };
        match remote.list_refs().await {
            Ok(refs) => Ok((remote, refs)),
            Err(RemoteFailure { error: GitError::Login | GitError::RateLimited, problem }) => {
                Err(problem)
            }
            Err(_) => Err(redirected),
        }
    }

    pub async fn refs(&self) -> Result<Refs, Problem> {
        self.list_refs().await.map_err(|failure| failure.problem)
    }

    async fn list_refs(&self) -> Result<Refs, RemoteFailure> {
        self.logged_in(Path::new(NO_REPOSITORY), |git| self.ask(git)).await
    }
}
