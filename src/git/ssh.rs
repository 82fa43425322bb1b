//! The `ssh` that git runs: no question asked, and no unknown host trusted.

use std::env;
use std::path::Path;

use super::child::KeyFolder;
use super::command::Git;
use crate::domain::types::diagnostic::Problem;
use crate::sys::secret::Secret;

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
    ["GIT_SSH_COMMAND", "GIT_SSH"].iter().any(|name| env::var_os(name).is_some())
        || configured.read(&["config", "--get", "core.sshCommand"], b"", "").await.is_ok()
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
        git.variables.push(("GIT_SSH_COMMAND", command.into()));
        git.variables.push(("GIT_SSH_VARIANT", "ssh".into()));
        Ok(())
    }
}
