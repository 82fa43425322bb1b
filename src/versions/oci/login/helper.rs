//! Asks a Docker credential helper. Nothing that it prints is ever shown.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::credential::RegistryCredential;
use crate::domain::types::image::DOCKER_HUB;
use crate::sys::process;
use crate::sys::process::Prompts;

const MAX_OUTPUT: u64 = 1 << 20;

/// Whether `docker-credential-NAME` is a program's name, and no path.
pub fn is_helper(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub async fn ask(name: &str, host: &str, timeout: Duration) -> Result<RegistryCredential, String> {
    if !is_helper(name) {
        return Err("the name of its credential helper is not a plain word".to_owned());
    }
    let program = format!("docker-credential-{name}");
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    let output = match tokio::time::timeout(timeout, run(&program, server)).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => {
            return Err(format!("`{program}` is not on PATH"));
        }
        Ok(Err(error)) => return Err(format!("`{program}` cannot be run: {error}")),
        Err(_) => {
            return Err(format!(
                "`{program}` did not answer within {}",
                humantime::format_duration(timeout)
            ));
        }
    };
    let answer: Value = serde_json::from_slice(&output).unwrap_or_default();
    match (answer["Username"].as_str(), answer["Secret"].as_str().filter(|s| !s.is_empty())) {
        (Some("<token>"), Some(token)) => Ok(RegistryCredential::IdentityToken(token.into())),
        (Some(user), Some(password)) => {
            Ok(RegistryCredential::Password { user: user.to_owned(), password: password.into() })
        }
        _ => Err(format!("`{program}` gave none; `echo {server} | {program} get` shows why")),
    }
}

/// Its output, or nothing if it failed.
async fn run(program: &str, server: &str) -> io::Result<Vec<u8>> {
    let mut command = Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, group) = process::spawn(&mut command, Prompts::Possible)?;
    if let Some(mut input) = child.stdin.take() {
        // A helper that serves one registry need not read its name.
        let _ = input.write_all(server.as_bytes()).await;
    }
    let mut output = Vec::new();
    if let Some(pipe) = child.stdout.take() {
        pipe.take(MAX_OUTPUT).read_to_end(&mut output).await?;
    }
    let status = child.wait().await;
    group.release();
    Ok(if status?.success() { output } else { Vec::new() })
}
