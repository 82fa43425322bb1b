//! Turns a commit of the cache into a signed one with the same tree, parent and message.
//!
//! This happens only on the way to a push. Decisions compare trees, so a signature never makes a
//! branch look out of date.

use std::sync::Arc;

use super::cache::GitCache;
use super::sign::{Signing, SigningKey};
use super::signer::{CommitSigner, DraftFile, SignedCommit, UnsignedCommit};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::ObjectId;

const WITHOUT_API: &str = "set `apiCommits: false` or IMAGEBUMP_API_COMMITS=false, and report this";

/// What a signed commit must share with its draft.
#[derive(PartialEq)]
struct CommitContent<'a> {
    tree: Option<&'a str>,
    parents: Vec<&'a str>,
    message: &'a str,
}

impl<'a> CommitContent<'a> {
    fn of(commit: &'a str) -> Self {
        let (headers, message) = commit.split_once("\n\n").unwrap_or((commit, ""));
        let all = |name| headers.lines().filter_map(move |line| line.strip_prefix(name));
        Self {
            tree: all("tree ").next(),
            parents: all("parent ").collect(),
            message: message.trim(),
        }
    }
}

impl GitCache {
    /// Lets the forge sign the commits that are pushed from now on.
    pub fn sign_through(&self, signer: Option<Arc<dyn CommitSigner>>) {
        if let Some(signer) = signer {
            self.signer.get_or_init(|| signer);
        }
    }

    /// The commit to push for `draft`. If signing fails, nothing is pushed in its place.
    pub(super) async fn signed_version(&self, draft: &str) -> Result<ObjectId, Problem> {
        match (&self.remote().signing, self.signer.get()) {
            (Signing::Key(key), _) => self.sign(key, draft).await,
            (Signing::Forge, Some(signer)) => self.sign_by_forge(signer.as_ref(), draft).await,
            _ => Ok(draft.to_owned()),
        }
    }

    async fn sign(&self, key: &SigningKey, draft: &str) -> Result<ObjectId, Problem> {
        let mut payload = self.text_of("commit", draft).await?;
        if let Some(committer) = &key.committer
            && let Some((before, rest)) = payload.split_once("\ncommitter ")
            && let Some((_, after)) = rest.split_once('>')
        {
            payload = format!("{before}\ncommitter {committer}{after}");
        }
        let signature = key.sign(&payload).await.map_err(|problem| self.excuse_cache(problem))?;
        self.store(&with_signature(&payload, signature.trim_end(), draft)).await
    }

    async fn sign_by_forge(
        &self,
        signer: &dyn CommitSigner,
        draft: &str,
    ) -> Result<ObjectId, Problem> {
        let wanted = self.text_of("commit", draft).await?;
        let wanted = CommitContent::of(&wanted);
        let parent = match wanted.parents.first() {
            Some(&id) => {
                let tree = self.local_text(&["rev-parse", &format!("{id}^{{tree}}")]).await?;
                Some((id.to_owned(), tree))
            }
            None => None,
        };
        let (message, files) = (format!("{}\n", wanted.message), self.files_of(draft).await?);
        let request = UnsignedCommit { parent, message, files };
        let made = signer.commit(&request).await.map_err(|problem| self.excuse_cache(problem))?;
        let id = &made.id;
        let unlike = || {
            let cause = "the commit that the forge made is not the one that was asked for";
            self.excuse_cache(Problem::new(cause, WITHOUT_API))
        };
        if id.len() != draft.len() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(unlike());
        }
        if !self.rebuild(&made).await {
            self.fetch(&[id], 2)
                .await
                .map_err(|problem| Problem { remedy: WITHOUT_API.to_owned(), ..problem })?;
        }
        if CommitContent::of(&self.text_of("commit", id).await?) == wanted {
            Ok(made.id)
        } else {
            Err(unlike())
        }
    }

    /// Puts the commit together from the reply, which its id proves right. No branch leads to it
    /// yet, so the forge need not serve it.
    async fn rebuild(&self, SignedCommit { id, signed }: &SignedCommit) -> bool {
        let Some((payload, signature)) = signed else { return false };
        for signature in [signature, signature.trim_end()] {
            if self.store(&with_signature(payload, signature, id)).await.as_ref() == Ok(id) {
                return true;
            }
        }
        false
    }

    async fn files_of(&self, draft: &str) -> Result<Vec<DraftFile>, Problem> {
        let diff = ["diff-tree", "--root", "--no-commit-id", "-r", "-z", "--no-renames", draft];
        let raw = self.local_text(&diff).await?;
        let fields: Vec<&str> = raw.split_terminator('\0').collect();
        let mut files = Vec::new();
        for [record, path] in fields.as_chunks().0 {
            if let [_, mode, _, blob, _] = record.split(' ').collect::<Vec<_>>()[..] {
                let (path, mode) = ((*path).to_owned(), mode.to_owned());
                let content = self.local(&["cat-file", "blob", blob], b"").await?;
                files.push(DraftFile { path, mode, content });
            }
        }
        Ok(files)
    }

    async fn text_of(&self, kind: &str, id: &str) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.local(&["cat-file", kind, id], b"").await?).into())
    }

    async fn store(&self, commit: &str) -> Result<ObjectId, Problem> {
        let args = ["hash-object", "-t", "commit", "-w", "--stdin"];
        Ok(String::from_utf8_lossy(&self.local(&args, commit.as_bytes()).await?).trim().to_owned())
    }
}

/// `like` is any id of the repository: its length tells the header's name.
fn with_signature(payload: &str, signature: &str, like: &str) -> String {
    let header = if like.len() == 64 { "gpgsig-sha256" } else { "gpgsig" };
    payload.replacen("\n\n", &format!("\n{header} {}\n\n", signature.replace('\n', "\n ")), 1)
}
