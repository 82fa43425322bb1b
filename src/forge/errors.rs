//! The ways in which a request to a forge fails, and what to do about each.

use std::fmt::Display;

use secrecy::ExposeSecret;

use super::ForgeAddress;
use super::reply::ForgeReply;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::{authority, excerpt};

/// Why a pull request was not opened or edited. A caller can work around all but `Other`.
#[derive(Debug)]
pub enum ForgeError {
    /// The repository has no draft pull requests.
    DraftsUnsupported(Problem),
    /// The pull request cannot be closed, because it is merged. It may have taken the new text.
    AlreadyMerged(Problem),
    /// Someone else edited the pull request at the same moment.
    EditedMeanwhile(Problem),
    Other(Problem),
}

impl From<Problem> for ForgeError {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<ForgeError> for Problem {
    fn from(error: ForgeError) -> Self {
        use ForgeError::{AlreadyMerged, DraftsUnsupported, EditedMeanwhile, Other};
        let (DraftsUnsupported(problem)
        | AlreadyMerged(problem)
        | EditedMeanwhile(problem)
        | Other(problem)) = error;
        problem
    }
}

/// A failed request, with the reply by which an adapter classifies it.
pub struct ApiError {
    pub problem: Problem,
    /// `None` if the forge did not answer.
    pub reply: Option<Box<ForgeReply>>,
    /// Whether the remedy follows from the reply's words, and not from its status alone.
    pub is_explained: bool,
}

/// Words of a reply, in lower case, with their remedy. The first that matches counts.
pub type RemediesByWords = &'static [(&'static [&'static str], &'static str)];

/// What to tell the operator when one kind of forge refuses.
pub struct Remedies {
    /// What the token needs, to follow "give the token".
    pub rights: &'static str,
    /// A second cause of the status 403, to follow "and".
    pub if_forbidden: Option<&'static str>,
    pub by_words: RemediesByWords,
}

pub const BRANCH_IS_GONE: &str = "the bot's branch is gone: check what deletes `imagebump/` branches; the next pass pushes it again";
pub const BASE_IS_GONE: &str =
    "the base branch is gone: create it, or correct the automation's checkout branch";
pub const PULL_IS_FINISHED: &str =
    "the pull request was finished meanwhile; the next pass takes that into account";

/// Words that any forge may use.
const COMMON: RemediesByWords = &[
    (&["archived"], "unarchive the repository, or take it out of the settings"),
    (&["source branch"], BRANCH_IS_GONE),
    (&["target branch"], BASE_IS_GONE),
    (&["no commits between"], "the base branch has the change by now; the next pass tidies up"),
    (&["too long"], "shorten what was added to the pull request's title or body"),
];

impl Remedies {
    fn for_words(&self, reply: &ForgeReply) -> Option<&'static str> {
        let body = reply.body.to_lowercase().replace("\": \"", "\":\"");
        let mut all = self.by_words.iter().chain(COMMON);
        all.find(|(words, _)| words.iter().any(|word| body.contains(word)))
            .map(|(_, remedy)| *remedy)
    }

    fn for_reply(&self, reply: &ForgeReply, by_words: Option<&str>) -> String {
        let rights = self.rights;
        match (reply.status.as_u16(), by_words) {
            (300..=399, _) => {
                "give the new address, since a token follows no redirect to another host".to_owned()
            }
            (401, _) => "use a token that is valid for this host and has not expired".to_owned(),
            (500.., _) => "run again when the forge is back".to_owned(),
            (_, Some(remedy)) => remedy.to_owned(),
            (403, _) => match self.if_forbidden {
                Some(more) => format!("give the token {rights}, and {more}"),
                None => format!("give the token {rights}"),
            },
            (404, _) => {
                format!(
                    "check the repository's URL, the kind of forge (`--forge`) and the API's address, and give the token {rights}"
                )
            }
            _ => "check the forge's kind, its API address and the repository's settings".to_owned(),
        }
    }
}

impl ApiError {
    /// The error for a reply whose status is not one of success. `task` completes "cannot …".
    pub fn refused(address: &ForgeAddress, task: &str, reply: ForgeReply) -> Self {
        let remedies = &address.provider.info().remedies;
        let by_words = remedies.for_words(&reply);
        let what = format!("answered {}{}", reply.status, reply.message());
        let remedy = remedies.for_reply(&reply, by_words);
        Self { is_explained: by_words.is_some(), ..Self::new(address, task, reply, &what, &remedy) }
    }

    pub fn unexpected(
        address: &ForgeAddress,
        task: &str,
        reply: ForgeReply,
        why: impl Display,
    ) -> Self {
        let what = format!("sent an unexpected reply: {why}");
        Self::new(address, task, reply, &what, "check the forge's kind and its API address")
    }

    fn new(
        address: &ForgeAddress,
        task: &str,
        reply: ForgeReply,
        what: &str,
        remedy: &str,
    ) -> Self {
        let what = excerpt(what, &[reply.token.expose_secret()]);
        let cause = format!("cannot {task}: {} {what}", authority(&address.api));
        Self { reply: Some(Box::new(reply)), ..Problem::new(cause, remedy).into() }
    }

    pub fn reply_is(&self, test: impl FnOnce(&ForgeReply) -> bool) -> bool {
        self.reply.as_deref().is_some_and(test)
    }

    pub fn has_status(&self, status: u16) -> bool {
        self.reply_is(|reply| reply.status == status)
    }

    /// Whether the reply holds these words, which must be in lower case.
    pub fn says(&self, words: &str) -> bool {
        self.reply_is(|reply| reply.body.to_lowercase().contains(words))
    }

    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.problem.remedy = remedy.into();
        self
    }
}

/// The content of a reply, or `None` if the forge has no such thing.
pub fn optional<T>(outcome: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match outcome {
        Err(error) if error.has_status(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        Self { problem, reply: None, is_explained: false }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        error.problem
    }
}

impl From<ApiError> for ForgeError {
    fn from(error: ApiError) -> Self {
        Self::Other(error.problem)
    }
}
