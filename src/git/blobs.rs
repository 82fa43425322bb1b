//! Streams files out of the cache, so that one that is too large is never in memory.

use std::collections::HashMap;
use std::io;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::cache::GitCache;
use super::objects::lines;
use crate::domain::catalog::finders;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::ObjectId;
use crate::domain::types::tree::{FileContent, LoadLimits};
use crate::sys::process;

const TIMEOUT: Duration = Duration::from_secs(600);

impl GitCache {
    /// The content of each file, given by its path and blob. The blobs belong to `commits`, and
    /// `held` bytes of their tree are loaded already.
    pub(super) async fn contents(
        &self,
        files: &[(&str, &str)],
        commits: &[&str],
        held: u64,
    ) -> Result<Vec<FileContent>, Problem> {
        let ids = files.iter().map(|(_, id)| *id).collect();
        self.fetch_missing(&ids, commits).await?;
        let args = ["cat-file", "--batch-check=%(objectname) %(objectsize)", "--buffer"];
        let listing = self.local(&args, &lines(&ids)).await?;
        let listing = String::from_utf8_lossy(&listing);
        let known: HashMap<_, _> = listing.lines().filter_map(|l| l.split_once(' ')).collect();
        let size = |(_, id): &(&str, &str)| {
            let size = known.get(id).and_then(|size| size.parse().ok());
            size.ok_or_else(|| {
                self.local_failure(&args, format!("the object {id} is missing").as_bytes())
            })
        };
        let sizes: Vec<u64> = files.iter().map(size).collect::<Result<_, _>>()?;
        let limits = LoadLimits::new(sizes.iter().copied(), held, finders::files());
        let streamed = self.stream(files, &sizes, limits);
        let streamed = tokio::time::timeout(TIMEOUT, streamed).await;
        let contents = streamed.unwrap_or_else(|elapsed| Err(elapsed.into()));
        contents.map_err(|error| self.local_failure(&args, error.to_string().as_bytes()))
    }

    /// The content of each file's blob by its name, or `None` if any is too large.
    pub(super) async fn blobs(
        &self,
        files: &[(&str, &str)],
        commits: &[&str],
    ) -> Result<Option<HashMap<ObjectId, Vec<u8>>>, Problem> {
        let known =
            |(_, id): &(&str, &str)| Some(((*id).to_owned(), self.known().blobs.get(*id)?.clone()));
        if let Some(all) = files.iter().map(known).collect() {
            return Ok(Some(all));
        }
        let contents = files.iter().zip(self.contents(files, commits, 0).await?);
        let loaded = contents.map(|((_, id), content)| match content {
            FileContent::Loaded(bytes, _) => Some(((*id).to_owned(), bytes)),
            _ => None,
        });
        Ok(loaded.collect())
    }

    async fn stream(
        &self,
        files: &[(&str, &str)],
        sizes: &[u64],
        mut limits: LoadLimits,
    ) -> io::Result<Vec<FileContent>> {
        let sized = || files.iter().zip(sizes.iter().copied());
        let wanted = sized().filter(|(_, size)| LoadLimits::reads(*size));
        let input = lines(wanted.map(|((_, id), _)| id));
        let setup = self.git().await.map_err(|problem| io::Error::other(problem.cause))?;
        let mut git = setup.command(&["cat-file", "--batch", "--buffer"]);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut git, group) = process::spawn(&mut git, setup.prompts)?;
        let pipes = git.stdin.take().zip(git.stdout.take());
        let (mut stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let feed = async move { stdin.write_all(&input).await };
        let read = async move {
            let (mut output, mut contents) =
                (BufReader::with_capacity(1 << 16, stdout), Vec::new());
            for ((file, id), size) in sized() {
                contents.push(match limits.open(file, size) {
                    Ok(mut reading) => {
                        copy_blob(&mut output, id, size, &mut reading).await?;
                        limits.close(reading)
                    }
                    Err(unread) => unread,
                });
            }
            Ok(contents)
        };
        let ((), contents) = tokio::try_join!(feed, read)?;
        let status = git.wait().await?;
        group.release();
        match status.success() {
            true => Ok(contents),
            false => Err(io::Error::other("it could not read an object")),
        }
    }
}

/// Reads `ID blob SIZE\nCONTENT\n`.
async fn copy_blob(
    output: &mut (impl AsyncBufRead + Unpin),
    id: &str,
    size: u64,
    to: &mut impl Write,
) -> io::Result<()> {
    let mut header = String::new();
    output.read_line(&mut header).await?;
    let mut content = (&mut *output).take(size);
    if header == format!("{id} blob {size}\n") {
        while let chunk @ [_, ..] = content.fill_buf().await? {
            let length = chunk.len();
            to.write_all(chunk)?;
            content.consume(length);
        }
        if content.limit() == 0 && output.read_u8().await? == b'\n' {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("the object {id} is damaged")))
}
