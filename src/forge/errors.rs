//! What to do about each way in which a forge's API says no.

use super::ForgeKind;
use super::reply::ForgeReply;
use crate::domain::types::diagnostic::Problem;

/// Why a pull request was not opened or edited. A caller can work around all but `Other`.
#[derive(Debug)]
pub enum ForgeError {
    /// The repository has no draft pull requests.
    DraftsUnsupported(Problem),
    /// The pull request cannot be closed, because it is merged. It may have taken the new text.
    AlreadyMerged(Problem),
    Other(Problem),
}

impl From<Problem> for ForgeError {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<ForgeError> for Problem {
    fn from(error: ForgeError) -> Self {
        use ForgeError::{AlreadyMerged, DraftsUnsupported, Other};
        let (DraftsUnsupported(problem) | AlreadyMerged(problem) | Other(problem)) = error;
        problem
    }
}

/// Words of a reply, in lower case, and their remedy. The first that fits counts.
const BY_WORDS: [(&[&str], &str); 14] = [
    (
        &["github actions is not permitted"],
        "turn on \"Allow GitHub Actions to create and approve pull requests\" in Settings > Actions > General, of the organization too",
    ),
    (
        &["not accessible by integration"],
        "give the workflow `permissions: {contents: write, pull-requests: write}`, or the App write access to contents and pull requests; a workflow's token reaches only its own repository",
    ),
    (
        &["not accessible by personal access token"],
        "add this repository to the fine-grained token, with write access to contents and pull requests",
    ),
    (&["saml enforcement"], "authorize the token for the organization's single sign-on"),
    (&["ip allow list"], "add this machine's address to the organization's IP allow list"),
    (&["insufficient_scope"], "make a token with the scope `api`; `read_api` serves only dry runs"),
    (
        &["required scope"],
        "make a token with the scope named here; the bot uses `write:repository`, `write:issue` and `read:user`",
    ),
    (&["archived"], "unarchive the repository, or take it out of the settings"),
    (
        &[r#""field":"head""#, "source_branch", "source branch"],
        "the bot's branch is gone: check what deletes `imagebump/` branches; the next pass pushes it again",
    ),
    (
        &[r#""field":"base""#, "target_branch", "target branch"],
        "the base branch is gone: create it, or correct the automation's checkout branch",
    ),
    (&["no commits between"], "the base branch has the change by now; the next pass tidies up"),
    (&["too long"], "shorten what was added to the pull request's title or body"),
    (
        &["state cannot be changed", "cannot change state"],
        "the pull request was finished meanwhile; the next pass takes that into account",
    ),
    (
        &["review cannot be requested", "reviews may only be requested"],
        "name as reviewers only people and teams with access, and not the bot's own account",
    ),
];

/// `task` is what was tried, as in "open the pull request".
pub fn remedy(kind: ForgeKind, task: &str, reply: &ForgeReply) -> String {
    let rights = match kind {
        ForgeKind::GitHub => "write access to contents and pull requests",
        ForgeKind::GitLab => "the scope `api` and the Developer role",
        ForgeKind::Gitea => "the scopes `write:repository` and `read:user`",
    };
    let body = reply.body.to_lowercase().replace("\": \"", "\":\"");
    let worded = BY_WORDS.iter().find(|(words, _)| words.iter().any(|word| body.contains(word)));
    match (reply.status.as_u16(), worded) {
        _ if reply.is_limited() => {
            "run again when the rate limit allows, and run less often or give the bot a token of its own".to_owned()
        }
        (300..=399, _) => "give the new address, since a token follows no redirect to another host".to_owned(),
        (401, _) => "use a token that is valid for this host and has not expired".to_owned(),
        (500.., _) => "run again when the forge is back".to_owned(),
        (_, Some((_, remedy))) => (*remedy).to_owned(),
        (403, _) if kind == ForgeKind::GitLab => {
            format!("give the token {rights}, and check that the project has merge requests turned on")
        }
        (403, _) => format!("give the token {rights}"),
        // Gitea gives no reason for either of these.
        (404, _) if kind == ForgeKind::Gitea && task.starts_with("list") => {
            "turn on pull requests in the repository's settings".to_owned()
        }
        (404, _) if kind == ForgeKind::Gitea && task.starts_with("open") => {
            "check that the reviewers exist, and that nothing deletes `imagebump/` branches".to_owned()
        }
        (404, _) => {
            format!("check the repository's URL and the API's address, and give the token {rights}")
        }
        _ => "check the forge's kind, its API address and the repository's settings".to_owned(),
    }
}
