//! Signatures by the operator's SSH or GPG key.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;

use super::child::{KeyFolder, finish};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::excerpt;
use crate::sys::process::Prompts;
use crate::sys::secret::Secret;

const TIMEOUT: Duration = Duration::from_secs(30);
const GPG_ARMOUR: &str = "BEGIN PGP PRIVATE KEY BLOCK";

#[derive(Clone, Default)]
pub enum Signing {
    #[default]
    Off,
    /// By the forge, if it signs for this token.
    Forge,
    Key(SigningKey),
}

#[derive(Clone)]
pub struct SigningKey {
    key: Secret,
    passphrase: Option<Secret>,
    /// `NAME <EMAIL>`. Forges look for the key among those of this address's account.
    pub(super) committer: Option<String>,
}

impl Signing {
    /// Whether the key can be read and looks like one.
    pub fn check(&self) -> Result<(), Problem> {
        if let Self::Key(key) = self { key.read().map(drop) } else { Ok(()) }
    }
}

impl SigningKey {
    pub fn new(
        key: Secret,
        passphrase: Option<Secret>,
        committer: Option<&str>,
    ) -> Result<Self, Problem> {
        let is_plain = |part: &str| {
            !part.trim().is_empty() && !part.contains(|c: char| c.is_control() || "<>".contains(c))
        };
        let identity = |text: &str| {
            let (name, email) = text.trim().strip_suffix('>')?.split_once('<')?;
            (is_plain(name) && is_plain(email)).then(|| format!("{} <{email}>", name.trim()))
        };
        let invalid = || Problem::new("the committer is not valid", "write it as `NAME <EMAIL>`");
        let committer = committer.map(|text| identity(text).ok_or_else(invalid)).transpose()?;
        Ok(Self { key, passphrase, committer })
    }

    fn read(&self) -> Result<SecretString, Problem> {
        let key = self.key.key()?;
        let text = key.expose_secret();
        if text.contains("PRIVATE KEY")
            || ["ssh-", "ecdsa-", "sk-"].iter().any(|p| text.starts_with(p))
        {
            return Ok(key);
        }
        let remedy = "give an SSH private key, or the output of `gpg --armor --export-secret-keys`";
        Err(self.key.problem("holds no key that can sign", remedy))
    }

    /// A detached signature in armour.
    pub(super) async fn sign(&self, payload: &str) -> Result<String, Problem> {
        let (key, folder) = (self.read()?, KeyFolder::new()?);
        if key.expose_secret().contains(GPG_ARMOUR) {
            let signature = self.with_gpg(&folder, &key, payload).await;
            // The agent also ends by itself, once it notices that its folder is gone.
            let mut stop = Command::new("gpgconf");
            stop.args(["--kill", "gpg-agent"]).env("GNUPGHOME", folder.path());
            let _ = finish(stop, b"", TIMEOUT, Prompts::Never).await;
            return signature;
        }
        let mut command = Command::new("ssh-keygen");
        command.args(["-q", "-Y", "sign", "-n", "git", "-f"]).arg(folder.add("key", &key)?);
        let remedy =
            "use a key without a passphrase, or add it to ssh-agent and give its public half";
        self.run(command, payload, remedy).await
    }

    /// In a keyring of its own, so that the operator's is neither needed nor changed.
    async fn with_gpg(
        &self,
        folder: &KeyFolder,
        key: &SecretString,
        payload: &str,
    ) -> Result<String, Problem> {
        let passphrase = self.passphrase.as_ref().map(Secret::text).transpose()?;
        let passphrase = folder.add("passphrase", &passphrase.unwrap_or_default())?;
        let gpg = |args: &[&str]| {
            let mut command = Command::new("gpg");
            command.env("GNUPGHOME", folder.path());
            command.args(["--batch", "--quiet", "--no-tty", "--pinentry-mode=loopback"]);
            command.arg("--passphrase-file").arg(&passphrase).args(args);
            command
        };
        let remedy = "check the passphrase, and that the key can sign and has not expired";
        self.run(gpg(&["--import"]), key.expose_secret(), remedy).await?;
        self.run(gpg(&["--armor", "--detach-sign"]), payload, remedy).await
    }

    async fn run(&self, command: Command, input: &str, remedy: &str) -> Result<String, Problem> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        let failed = |why: String, remedy: &str| {
            Problem::new(format!("cannot sign with {}: {program} {why}", self.key.origin), remedy)
        };
        match finish(command, input.as_bytes(), TIMEOUT, Prompts::Never).await {
            Ok(Some(output)) if output.status.success() => {
                Ok(String::from_utf8_lossy(&output.stdout).into_owned())
            }
            Ok(Some(output)) => {
                // GnuPG quotes the lines of a key that it cannot read.
                let key = self.read()?;
                let lines: Vec<_> = key.expose_secret().lines().filter(|l| l.len() > 8).collect();
                let said = excerpt(&String::from_utf8_lossy(&output.stderr), &lines);
                Err(failed(format!("said: {said}"), remedy))
            }
            Ok(None) => Err(failed(
                format!("did not finish in {}", humantime::format_duration(TIMEOUT)),
                remedy,
            )),
            Err(error) => {
                Err(failed(format!("cannot be run: {error}"), &format!("install {program}")))
            }
        }
    }
}
