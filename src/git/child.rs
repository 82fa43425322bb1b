//! Child processes, none of which may run for ever, and the folder in which they find keys.

use std::fs::OpenOptions;
use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Take};
use tokio::process::{ChildStdin, ChildStdout, Command};

use crate::domain::types::diagnostic::Problem;
use crate::sys::process;
use crate::sys::process::Prompts;
use crate::sys::scratch::ScratchFolder;

/// A few small trees that hold one another many times name more paths than memory holds.
pub const MAX_OUTPUT: u64 = 64 << 20;

/// A child's standard output, which ends just past [`MAX_OUTPUT`].
pub type ChildOutput = Take<ChildStdout>;

/// `None` if it was killed at the limit. Past [`MAX_OUTPUT`] the error is `FileTooLarge`.
pub async fn finish(
    command: Command,
    input: &[u8],
    limit: Duration,
    prompts: Prompts,
) -> io::Result<Option<Output>> {
    let talk = |mut stdin: ChildStdin, mut pipe: ChildOutput| async move {
        // If it stops reading, its exit status says why.
        let feed = async move { stdin.write_all(input).await.ok() };
        // Once the pipe is closed, its next write ends it.
        let read = async move {
            let mut stdout = Vec::new();
            pipe.read_to_end(&mut stdout).await.map(|_| stdout)
        };
        tokio::join!(feed, read).1
    };
    converse(command, talk, limit, prompts).await
}

/// As [`finish`], where `talk` writes the input and returns what stands for the output.
pub async fn converse<F: Future<Output = io::Result<Vec<u8>>>>(
    mut command: Command,
    talk: impl FnOnce(ChildStdin, ChildOutput) -> F,
    limit: Duration,
    prompts: Prompts,
) -> io::Result<Option<Output>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // OpenSSH would ask at the terminal. This sends each question to a program that says no.
    command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force").env("LC_ALL", "C");
    let (mut child, group) = process::spawn(&mut command, prompts)?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let talk = talk(stdin, stdout.take(MAX_OUTPUT + 1));
    let both = async {
        let (stdout, output) = tokio::join!(talk, child.wait_with_output());
        let stdout = stdout?;
        if stdout.len() as u64 > MAX_OUTPUT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        io::Result::Ok(Output { stdout, ..output? })
    };
    let output = tokio::time::timeout(limit, both).await.ok();
    if output.is_some() {
        group.release();
    }
    output.transpose()
}

/// Holds keys for one command. OpenSSH and GnuPG read a key only from a file, and OpenSSH only from
/// one that is private, which a mounted secret seldom is.
pub struct KeyFolder(ScratchFolder);

impl KeyFolder {
    /// In memory, where the system has a place for that.
    pub fn new() -> Result<Self, Problem> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("imagebump-key-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        ScratchFolder::made_by(|| builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir()))
            .map(Self)
            .map_err(unwritable)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn add(&self, name: &str, content: &SecretString) -> Result<PathBuf, Problem> {
        let path = self.path().join(name);
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.write(true).create_new(true).open(&path).map_err(unwritable)?;
        file.write_all(content.expose_secret().as_bytes()).map_err(unwritable)?;
        Ok(path)
    }
}

fn unwritable(error: io::Error) -> Problem {
    Problem::new(
        format!("there is no private folder for a key: {error}"),
        "make /dev/shm writable, or set TMPDIR to a writable folder",
    )
}
