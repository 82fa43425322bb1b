//! Runs git so that no repository around it, hook or prompt plays a part. The user's global
//! configuration still applies, for proxies, certificates and SSH.

use std::ffi::OsString;
use std::path::Path;
use std::process::Output;
use std::time::Duration;
use std::{env, io};

use secrecy::{ExposeSecret, SecretString};
use tokio::process::{ChildStdin, Command};

use super::child::{ChildOutput, KeyFolder, MAX_OUTPUT, converse, finish};
use super::errors::problem_kind;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::excerpt;
use crate::sys::process::Prompts;

/// For work on the cache. The retry policy bounds what talks to a server.
const TIMEOUT: Duration = Duration::from_secs(600);

const SETTINGS: [(&str, &str); 8] = [
    // Git streams a larger file too, instead of loading it.
    ("core.bigFileThreshold", "32m"),
    // A cache that a crash has damaged is emptied.
    ("core.fsync", "none"),
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.writeCommitGraph", "false"),
    ("i18n.logOutputEncoding", "UTF-8"),
];

/// Set when the bot is itself started from a hook, or by someone debugging git.
const UNSET: &str = "GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES \
                     GIT_COMMON_DIR GIT_NAMESPACE GIT_SHALLOW_FILE GIT_QUARANTINE_PATH GIT_NO_LAZY_FETCH \
                     GIT_TRACE GIT_TRACE_CURL GIT_CURL_VERBOSE GIT_TRACE_PACKET";
/// These can be set in the configuration too, and can be told to record the login.
const SILENCED: [&str; 3] = ["GIT_TRACE2", "GIT_TRACE2_EVENT", "GIT_TRACE2_PERF"];

pub struct Git<'a> {
    dir: &'a Path,
    /// Passed in the environment, since values may be secret.
    settings: Vec<(String, String)>,
    pub variables: Vec<(&'static str, OsString)>,
    /// Kept out of messages. The token is the last.
    pub secrets: Vec<SecretString>,
    /// Lasts as long as this does.
    pub keys: Option<KeyFolder>,
    pub prompts: Prompts,
}

impl<'a> Git<'a> {
    /// A repository that does not exist stands for none.
    pub fn at(dir: &'a Path) -> Self {
        Self {
            dir,
            settings: Vec::new(),
            variables: Vec::new(),
            secrets: Vec::new(),
            keys: None,
            prompts: Prompts::Never,
        }
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.settings.push((key.to_owned(), value.to_owned()));
    }

    /// Standard output, if git succeeds.
    pub async fn read(
        &self,
        args: &[&str],
        input: &[u8],
        remedy: &str,
    ) -> Result<Vec<u8>, Problem> {
        let output = self.run(args, input).await?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(args, &output.stderr, remedy))
        }
    }

    pub fn failure(&self, args: &[&str], said: &[u8], remedy: &str) -> Problem {
        let secrets: Vec<_> = self.secrets.iter().map(ExposeSecret::expose_secret).collect();
        let said = String::from_utf8_lossy(said);
        Problem::new(format!("git {} failed: {}", verb(args), excerpt(&said, &secrets)), remedy)
            .of_kind(problem_kind(&said))
    }

    pub async fn run(&self, args: &[&str], input: &[u8]) -> Result<Output, Problem> {
        self.run_within(args, input, TIMEOUT).await
    }

    pub async fn run_within(
        &self,
        args: &[&str],
        input: &[u8],
        limit: Duration,
    ) -> Result<Output, Problem> {
        tracing::debug!(args = args.join(" "), "running git");
        explained(args, limit, finish(self.command(args), input, limit, self.prompts).await)
    }

    /// Runs a command whose input depends on its output. The caller bounds its time.
    pub async fn converse<F: Future<Output = io::Result<Vec<u8>>>>(
        &self,
        args: &[&str],
        talk: impl FnOnce(ChildStdin, ChildOutput) -> F,
    ) -> Result<Output, Problem> {
        tracing::debug!(args = args.join(" "), "running git");
        let limit = Duration::MAX;
        explained(args, limit, converse(self.command(args), talk, limit, self.prompts).await)
    }

    pub(super) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        for name in UNSET.split(' ') {
            command.env_remove(name);
        }
        command.args(args).envs(SILENCED.map(|name| (name, "0"))).envs(self.variables.clone());
        command.env("GIT_DIR", self.dir).env("GIT_TERMINAL_PROMPT", "0");
        let added = self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut count: usize =
            env::var("GIT_CONFIG_COUNT").ok().and_then(|n| n.parse().ok()).unwrap_or(0);
        for (key, value) in SETTINGS.into_iter().chain(added) {
            command
                .env(format!("GIT_CONFIG_KEY_{count}"), key)
                .env(format!("GIT_CONFIG_VALUE_{count}"), value);
            count += 1;
        }
        command.env("GIT_CONFIG_COUNT", count.to_string());
        command
    }
}

/// The output of a run that was to end within `limit`, or why there is none.
fn explained(
    args: &[&str],
    limit: Duration,
    ran: io::Result<Option<Output>>,
) -> Result<Output, Problem> {
    let verb = verb(args);
    match ran {
        Ok(Some(output)) => Ok(output),
        Ok(None) => Err(Problem::new(
            format!("git {verb} did not finish in {}", humantime::format_duration(limit)),
            "check the disk that holds the cache, and the network",
        )),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            Err(too_many_paths(format!("git {verb} lists over {} MiB", MAX_OUTPUT >> 20)))
        }
        Err(error) => {
            Err(Problem::new(format!("cannot run git: {error}"), "install git 2.38 or later"))
        }
    }
}

pub fn too_many_paths(how_many: String) -> Problem {
    Problem::new(
        format!("the repository is past its budget of paths: {how_many}"),
        "keep the manifests in a smaller repository",
    )
}

/// The command's name, after any `-c KEY=VALUE` or `-C FOLDER`.
fn verb<'a>(args: &[&'a str]) -> &'a str {
    match args {
        ["-c" | "-C", _, rest @ ..] => verb(rest),
        _ => args.first().copied().unwrap_or_default(),
    }
}
