//! The `ssh` that git runs: no question asked, and no unknown host trusted.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::child::KeyFolder;
use super::command::Git;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::regex;
use crate::sys::secret::Secret;

const COMMAND: &str = "GIT_SSH_COMMAND";
const OPTIONS: &str =
    "-o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=5 -o ServerAliveCountMax=2";

/// What is not given comes from `~/.ssh` and the agent.
#[derive(Clone, Default)]
pub struct Ssh {
    pub key: Option<Secret>,
    pub known_hosts: Option<Secret>,
}

pub fn is_ssh(url: &str) -> bool {
    match url.split_once("://") {
        Some((scheme, _)) => scheme.eq_ignore_ascii_case("ssh"),
        None => url.split_once(':').is_some_and(|(host, _)| !host.contains('/')),
    }
}

/// Whether git has been told to run something other than plain `ssh`.
pub async fn has_own_command() -> bool {
    let configured = Git::at(Path::new("/dev/null"));
    [COMMAND, "GIT_SSH"].iter().any(|name| env::var_os(name).is_some())
        || configured.read(&["config", "--get", "core.sshCommand"], b"", "").await.is_ok()
}

/// Git's arguments to start `git-upload-pack` at a URL, as a fetch would. `None` if the `ssh` is the
/// user's own, or the URL has more than plain names.
pub(super) fn upload_pack_args(git: &Git<'_>, url: &str) -> Option<[String; 5]> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"^(?:(ssh://[[:alnum:]][0-9A-Za-z_.@-]*(?::[0-9]+)?)(/[[:alnum:]][0-9A-Za-z_./-]*)",
            r"|([[:alnum:]][0-9A-Za-z_.@-]*):(/?[[:alnum:]][0-9A-Za-z_./-]*))$",
        ))
    });
    let (_, ssh) = git.variables.iter().find(|(name, _)| *name == COMMAND)?;
    let (_, [destination, path]) = PLAIN.captures(url)?.extract();
    let ssh = format!("GIT_PROTOCOL=version=2 {} -o SendEnv=GIT_PROTOCOL", ssh.to_str()?);
    let (alias, program) = (format!("alias.connect=!{ssh}"), format!("git-upload-pack '{path}'"));
    Some(["-c", &alias, "connect", destination, &program].map(str::to_owned))
}

impl Ssh {
    pub(super) fn is_given(&self) -> bool {
        self.key.is_some() || self.known_hosts.is_some()
    }

    pub(super) fn equip(&self, git: &mut Git<'_>) -> Result<(), Problem> {
        let mut command = format!("ssh {OPTIONS}");
        if self.is_given() {
            let folder = KeyFolder::new()?;
            // The shell takes the folder from a variable, so that its name needs no quoting.
            if let Some(key) = &self.key {
                folder.add("key", &key.key()?)?;
                command += r#" -o IdentitiesOnly=yes -i "$IMAGEBUMP_KEYS/key""#;
            }
            if let Some(hosts) = &self.known_hosts {
                folder.add("hosts", &hosts.key()?)?;
                command += r#" -o "UserKnownHostsFile=\"$IMAGEBUMP_KEYS/hosts\"""#;
                command += " -o GlobalKnownHostsFile=/dev/null -o StrictHostKeyChecking=yes -o UpdateHostKeys=no";
            }
            git.variables.push(("IMAGEBUMP_KEYS", folder.path().into()));
            git.keys = Some(folder);
        }
        git.variables.push((COMMAND, command.into()));
        git.variables.push(("GIT_SSH_VARIANT", "ssh".into()));
        Ok(())
    }
}
