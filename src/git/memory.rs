//! Reads and writes the memory's commit. It has one file and no parent, so its ref has no history.

use std::path::Path;
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

use super::cache::{FETCH, GitCache};
use super::command::Git;
use super::errors::NETWORK;
use super::list_refs::{ls_remote, read_listing};
use super::push::PushError;
use crate::domain::memory::{MAX_MEMORY_BYTES, MEMORY_FILE};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{Author, MEMORY_REF, ObjectId, Refs};

/// How long a command that works on a folder waits for each answer of the remote.
const CHECKOUT_TIMEOUT: Duration = Duration::from_secs(10);

impl GitCache {
    /// The file of the memory's commit. It is empty if the commit has none that could be the bot's.
    pub async fn read_memory(&self, tip: &str) -> Result<Vec<u8>, Problem> {
        self.ensure(tip, 1).await?;
        let Some(blob) = self.memory_blob(tip).await? else { return Ok(Vec::new()) };
        self.fetch_missing(&[blob.as_str()].into(), &[tip]).await?;
        read_blob(&self.git().await?, &blob).await.map_err(|problem| self.suspect_cache(problem))
    }

    pub(super) async fn memory_blob(&self, tip: &str) -> Result<Option<ObjectId>, Problem> {
        if let Some((_, blob)) = self.known().memory.as_ref().filter(|(of, _)| of == tip) {
            return Ok(blob.clone());
        }
        let blob = find_blob(&self.git().await?, tip)
            .await
            .map_err(|problem| self.suspect_cache(problem))?;
        self.known().memory = Some((tip.to_owned(), blob.clone()));
        Ok(blob)
    }

    /// Replaces the memory, provided that its ref is still at `from`. Returns where that is now.
    pub async fn write_memory(
        &self,
        from: Option<&str>,
        text: &str,
        message: &str,
        author: Option<&Author>,
    ) -> Result<Option<ObjectId>, PushError> {
        let draft = self.commit_alone((MEMORY_FILE, text), message, author).await;
        let tip =
            self.push_ref(MEMORY_REF, from, Some(&draft.map_err(PushError::Failed)?.id)).await?;
        if let Some(id) = &tip {
            // This only saves the next pass a fetch.
            self.local(&["update-ref", &format!("refs/seen/{id}"), id], b"").await.ok();
        }
        Ok(tip)
    }
}

/// `None` if `tip` is no commit, or has no such file.
async fn find_blob(git: &Git<'_>, tip: &str) -> Result<Option<ObjectId>, Problem> {
    if git.read(&["cat-file", "-t", tip], b"", NETWORK).await? != b"commit\n" {
        return Ok(None);
    }
    let entry = git.read(&["ls-tree", "--full-tree", tip, MEMORY_FILE], b"", NETWORK).await?;
    Ok(match String::from_utf8_lossy(&entry).split_whitespace().collect::<Vec<_>>()[..] {
        [_, "blob", id, _] => Some(id.to_owned()),
        _ => None,
    })
}

async fn read_blob(git: &Git<'_>, id: &str) -> Result<Vec<u8>, Problem> {
    let size = git.read(&["cat-file", "-s", id], b"", NETWORK).await?;
    match String::from_utf8_lossy(&size).trim().parse() {
        Ok(0..=MAX_MEMORY_BYTES) => git.read(&["cat-file", "blob", id], b"", NETWORK).await,
        _ => Ok(Vec::new()),
    }
}

/// The refs of a checkout's remote, and its memory if it has one. Git uses the checkout's own
/// settings and login, but puts what it fetches into a scratch folder, so the checkout stays as it is.
pub async fn memory_of_checkout(
    folder: &Path,
    remote: &str,
    url: &str,
) -> Result<(Refs, Option<Vec<u8>>), Problem> {
    let local = |error: std::io::Error| Problem::new(error.to_string(), "check the folder");
    let (folder, objects) = (
        folder.canonicalize().map_err(local)?,
        crate::sys::scratch::ScratchFolder::new().map_err(local)?,
    );
    let (dir, folder) = (folder.join(".git"), folder.to_string_lossy());
    let mut git = Git::at(&dir);
    if let Some(url) = Url::parse(url).ok().filter(|url| url.scheme().starts_with("http")) {
        let login = [url.username()].into_iter().chain(url.password());
        git.secrets.extend(login.filter(|part| !part.is_empty()).map(SecretString::from));
    }
    let ask = async |git: &Git<'_>, args: &[&str]| {
        // A remote's path may be relative to the checkout.
        let output =
            git.run_within(&[&["-C", &folder], args].concat(), b"", CHECKOUT_TIMEOUT).await?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(git.failure(args, &output.stderr, NETWORK)),
        }
    };
    let refs = read_listing(&ask(&git, &ls_remote(remote)).await?);
    let Some(tip) = refs.memory().cloned() else { return Ok((refs, None)) };
    let own = ask(&git, &["rev-parse", "--path-format=absolute", "--git-path", "objects"]).await?;
    git.variables.extend([
        ("GIT_OBJECT_DIRECTORY", objects.path().into()),
        ("GIT_ALTERNATE_OBJECT_DIRECTORIES", String::from_utf8_lossy(&own).trim_end().into()),
    ]);
    git.set("fetch.negotiationAlgorithm", "noop");
    ask(&git, &[&FETCH[..], &["--no-filter", "--no-prune", "--refmap=", remote, &tip]].concat())
        .await?;
    let text = match find_blob(&git, &tip).await? {
        Some(blob) => read_blob(&git, &blob).await?,
        None => Vec::new(),
    };
    Ok((refs, Some(text)))
}
