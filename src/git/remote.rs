//! A remote repository: how to log in, what branches it has, and the only two writes made to it.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};

use super::command::Git;
use super::{BRANCH_PREFIX, Cache, Id};
use crate::diagnostic::Problem;

/// The remote's name in every command. It is never saved, and nor is its login.
pub(super) const NAME: &str = "imagebump";
pub(super) const ACCESS: &str =
    "check the URL, and that the token or SSH key may read the repository";

const LOG_IN: &str = "set a token that is valid for this host and may read the repository";
const MOVED: &str = "the repository has moved: give its new URL, since a token follows no redirect";

#[derive(Clone)]
pub struct Remote {
    pub url: String,
    pub login: Option<Login>,
}

/// For HTTP only.
#[derive(Clone)]
pub struct Login {
    pub user: &'static str,
    pub token: SecretString,
}

/// The branches at one moment.
pub struct Refs {
    pub default: Option<String>,
    pub branches: BTreeMap<String, Id>,
}

pub enum PushError {
    /// The branch is no longer where it was seen.
    Moved,
    Failed(Problem),
}

impl Remote {
    pub(super) fn git<'a>(&self, dir: &'a Path) -> Git<'a> {
        let of_remote =
            [("url", self.url.as_str()), ("promisor", "true"), ("partialCloneFilter", "blob:none")];
        let mut settings: Vec<_> =
            of_remote.map(|(key, value)| (format!("remote.{NAME}.{key}"), value.to_owned())).into();
        let mut secrets = Vec::new();
        if let Some(Login { user, token }) = &self.login {
            let pair = BASE64_STANDARD.encode(format!("{user}:{}", token.expose_secret()));
            // An empty value clears what other configuration has set.
            let header = format!("http.{}.extraHeader", self.url);
            settings.push((header.clone(), String::new()));
            settings.push((header, format!("Authorization: Basic {pair}")));
            settings.push(("credential.helper".to_owned(), String::new()));
            // After a redirect, git would send the header to the new host too.
            settings.push((format!("http.{}.followRedirects", self.url), "false".to_owned()));
            secrets = vec![pair, token.expose_secret().to_owned()];
        }
        Git { dir, settings, secrets }
    }

    /// The remote at the address that answers, and its branches. GitLab redirects a URL without
    /// `.git`, and with a login no redirect is followed.
    pub async fn locate(self) -> Result<(Self, Refs), Problem> {
        let redirected = match self.refs().await {
            Err(problem) if problem.remedy == MOVED => problem,
            outcome => return outcome.map(|refs| (self, refs)),
        };
        let url = format!("{}.git", self.url.trim_end_matches('/').trim_end_matches(".git"));
        let remote = Self { url, ..self };
        match remote.refs().await {
            Ok(refs) => Ok((remote, refs)),
            Err(problem) if problem.remedy == LOG_IN => Err(problem),
            Err(_) => Err(redirected),
        }
    }

    /// Puts git's words for a 401 and for a redirect into the operator's.
    fn explain(&self, problem: Problem) -> Problem {
        if problem.cause.contains("could not read Username") {
            let cause = if self.login.is_some() { "refused the token" } else { "wants a login" };
            Problem::new(format!("the git server {cause}"), LOG_IN)
        } else if problem.cause.contains("returned error: 30") {
            Problem::new(problem.cause, MOVED)
        } else {
            problem
        }
    }

    pub async fn refs(&self) -> Result<Refs, Problem> {
        let args = ["ls-remote", "--symref", NAME, "HEAD", "refs/heads/*"];
        let listing = self.git(Path::new("/dev/null")).read(&args, b"", ACCESS).await;
        let listing = listing.map_err(|problem| self.explain(problem))?;
        let mut refs = Refs { default: None, branches: BTreeMap::new() };
        for (value, name) in
            String::from_utf8_lossy(&listing).lines().filter_map(|line| line.split_once('\t'))
        {
            match (value.strip_prefix("ref: refs/heads/"), name.strip_prefix("refs/heads/")) {
                (Some(default), _) if name == "HEAD" => refs.default = Some(default.to_owned()),
                (None, Some(branch)) => {
                    drop(refs.branches.insert(branch.to_owned(), value.to_owned()))
                }
                _ => {}
            }
        }
        Ok(refs)
    }
}

impl Cache {
    /// Moves one of the bot's branches from `from` to `to`, provided that it is still at `from`.
    /// `None` is no branch, so this also creates and deletes.
    pub async fn push(
        &self,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<(), PushError> {
        if !branch.starts_with(BRANCH_PREFIX) {
            let cause = format!("refusing to write the branch `{branch}`, which is not the bot's");
            return Err(PushError::Failed(Problem::new(cause, "report this as a bug")));
        }
        let lease = format!("--force-with-lease=refs/heads/{branch}:{}", from.unwrap_or_default());
        let refspec = format!("{}:refs/heads/{branch}", to.unwrap_or_default());
        let args = [
            "push",
            "--porcelain",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
            &lease,
            NAME,
            &refspec,
        ];
        let git = self.git();
        let output = git.run(&args, b"").await.map_err(PushError::Failed)?;
        if output.status.success() {
            return Ok(());
        }
        // Servers word a lost race in many ways; where the branch is now tells for certain.
        let now = self.remote().refs().await;
        if now.is_ok_and(|refs| refs.branches.get(branch).map(String::as_str) != from) {
            return Err(PushError::Moved);
        }
        let verdict =
            output.stdout.split(|&byte| byte == b'\n').find(|line| line.starts_with(b"!"));
        let verdict =
            verdict.and_then(|line| line.rsplit(|&byte| byte == b'\t').next()).unwrap_or_default();
        let remedy = format!(
            "give the token write access, let it force-push and delete `{BRANCH_PREFIX}*` in the branch rules, \
             and rename any branch called `imagebump` or `{branch}/…`"
        );
        Err(PushError::Failed(git.failure(
            &args,
            &[verdict, b" ", &output.stderr].concat(),
            &remedy,
        )))
    }
}
