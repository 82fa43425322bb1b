//! Runs git so that no repository around it, hook or prompt plays a part. The user's global
//! configuration still applies, for proxies, certificates and SSH.

use std::env;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::diagnostic::Problem;
use crate::text::excerpt;

const TIMEOUT: Duration = Duration::from_secs(600);

const SETTINGS: [(&str, &str); 8] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.writeCommitGraph", "false"),
    ("i18n.logOutputEncoding", "UTF-8"),
    // A connection that stands still for a minute is given up.
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "60"),
];

/// Set when the bot is itself started from a hook, or by someone debugging git.
const UNSET: &str = "GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES \
                     GIT_COMMON_DIR GIT_NAMESPACE GIT_SHALLOW_FILE GIT_QUARANTINE_PATH GIT_NO_LAZY_FETCH \
                     GIT_TRACE GIT_TRACE_CURL GIT_CURL_VERBOSE GIT_TRACE_PACKET";

pub struct Git<'a> {
    /// The repository; one that does not exist stands for none.
    pub dir: &'a Path,
    /// Passed in the environment, since values may be secret.
    pub settings: Vec<(String, String)>,
    pub secrets: Vec<String>,
}

impl Git<'_> {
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
        let secrets: Vec<_> = self.secrets.iter().map(String::as_str).collect();
        let said = excerpt(&String::from_utf8_lossy(said), &secrets);
        Problem::new(format!("git {} failed: {said}", args[0]), remedy)
    }

    pub async fn run(&self, args: &[&str], input: &[u8]) -> Result<Output, Problem> {
        tracing::debug!(?args, "running git");
        let unavailable =
            |error| Problem::new(format!("cannot run git: {error}"), "install git 2.38 or later");
        let mut child = self.command(args).spawn().map_err(unavailable)?;
        let stdin = child.stdin.take();
        // If git stops reading, its exit status says why.
        let feed = async move { stdin?.write_all(input).await.ok() };
        let both =
            tokio::time::timeout(TIMEOUT, async { tokio::join!(feed, child.wait_with_output()).1 });
        let output = both.await.map_err(|_| {
            let cause = format!("git {} did not finish in {} seconds", args[0], TIMEOUT.as_secs());
            Problem::new(cause, "check the network and the forge")
        })?;
        output.map_err(unavailable)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(args).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for name in UNSET.split(' ') {
            command.env_remove(name);
        }
        command.env("GIT_DIR", self.dir).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        let own = self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut count: usize =
            env::var("GIT_CONFIG_COUNT").ok().and_then(|n| n.parse().ok()).unwrap_or(0);
        for (key, value) in SETTINGS.into_iter().chain(own) {
            command
                .env(format!("GIT_CONFIG_KEY_{count}"), key)
                .env(format!("GIT_CONFIG_VALUE_{count}"), value);
            count += 1;
        }
        command.env("GIT_CONFIG_COUNT", count.to_string());
        command
    }
}
