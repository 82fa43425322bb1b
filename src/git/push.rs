//! The only write made to a remote: moving one of the bot's branches, or its memory, under a lease.

use super::cache::GitCache;
use super::errors::{GitError, NETWORK};
use super::remote::{NAME, RemoteFailure};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{BRANCH_PREFIX, ObjectId, Refs};
use crate::sys::retry::RetryDecision;

const PUSH: [&str; 5] =
    ["push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];

pub enum PushError {
    /// The branch is no longer where it was seen.
    Moved,
    /// Its pull request is in GitHub's merge queue.
    Queued,
    Failed(Problem),
}

impl GitCache {
    /// Moves one of the bot's branches from `from` to `to`, provided that it is still at `from`.
    /// `None` is no branch, so this also creates and deletes. With signing, the branch gets a signed
    /// twin of `to`. Returns where it is now.
    pub async fn push(
        &self,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Option<ObjectId>, PushError> {
        if !branch.starts_with(BRANCH_PREFIX) {
            let cause = format!("refusing to write the branch `{branch}`, which is not the bot's");
            return Err(PushError::Failed(Problem::new(cause, "report this as a bug")));
        }
        self.push_ref(&format!("refs/heads/{branch}"), from, to).await
    }

    /// The same for a ref that is given by its full name.
    pub(super) async fn push_ref(
        &self,
        name: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Option<ObjectId>, PushError> {
        let to = match to {
            Some(draft) => Some(self.signed_version(draft).await.map_err(PushError::Failed)?),
            None => None,
        };
        match self.move_ref(name, from, to.as_deref()).await {
            Ok(true) => Ok(to),
            Ok(false) => Err(PushError::Moved),
            Err(RemoteFailure { error: GitError::Queued, .. }) => Err(PushError::Queued),
            Err(failure) => Err(PushError::Failed(self.judge(failure))),
        }
    }

    /// False if someone else moved it first.
    async fn move_ref(
        &self,
        name: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<bool, RemoteFailure> {
        let lease = format!("--force-with-lease={name}:{}", from.unwrap_or_default());
        let refspec = format!("{}:{name}", to.unwrap_or_default());
        let branch = name.strip_prefix("refs/heads/");
        let args = [&PUSH[..], &[&lease, NAME, &refspec]].concat();
        let remote = self.remote();
        let attempt = |git| {
            let args = &args;
            async move {
                let Err(failure) = remote.watched(git, args, b"").await else { return Ok(true) };
                if failure.error == GitError::RateLimited {
                    return Err(failure);
                }
                // A reply can be lost, and servers word a lost race in many ways. Where the branch
                // is now tells for certain.
                let Ok(now) = remote.refs().await else {
                    let unsure = failure.error == GitError::Passing;
                    let error = if unsure { GitError::Unreachable(NETWORK) } else { failure.error };
                    return Err(RemoteFailure { error, ..failure });
                };
                let tip = branch.map_or(now.own.get(name), |branch| now.branches.get(branch));
                match tip.map(String::as_str) {
                    tip if tip == to => Ok(true),
                    tip if tip != from => Ok(false),
                    None => {
                        Err(branch.and_then(|branch| obstacle(&now, branch)).unwrap_or(failure))
                    }
                    Some(_) => Err(failure),
                }
            }
        };
        let judge = |outcome: &Result<bool, RemoteFailure>| {
            outcome
                .as_ref()
                .map_or_else(|failure| failure.error.retry_decision(), |_| RetryDecision::Answered)
        };
        remote
            .logged_in(self.dir(), |git| {
                remote.host.transfer(&remote.url, move || attempt(git.clone()), judge)
            })
            .await
    }
}

/// Git keeps branches as files, so no branch can have the name of another's folder.
fn obstacle(refs: &Refs, branch: &str) -> Option<RemoteFailure> {
    let is_below =
        |name: &str, folder: &str| name.strip_prefix(folder).is_some_and(|r| r.starts_with('/'));
    let other =
        refs.branches.keys().find(|other| is_below(branch, other) || is_below(other, branch))?;
    let remedy = "rename or delete that branch; the bot never does";
    let cause = format!("cannot create `{branch}`, because 'refs/heads/{other}' exists");
    Some(RemoteFailure { problem: Problem::new(cause, remedy), error: GitError::Refused(remedy) })
}
