//! What forges return, in the same terms for each.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a pull request is merged.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LabelOrPerson {
    Label(String),
    Reviewer(String),
    /// A team's name without its organization's, to review.
    Team(String),
    Assignee(String),
}

impl LabelOrPerson {
    /// Its kind and name.
    pub fn parts(&self) -> [&str; 2] {
        match self {
            Self::Label(name) => ["label", name],
            Self::Reviewer(name) => ["reviewer", name],
            Self::Team(name) => ["team", name],
            Self::Assignee(name) => ["assignee", name],
        }
    }
}

impl fmt::Display for LabelOrPerson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kind, name] = self.parts();
        write!(f, "the {kind} `{name}`")
    }
}

/// The state of a commit's checks. That of several together is the greatest of theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckState {
    #[default]
    None,
    /// The token may not read some checks, so there may be any number.
    Unreadable,
    /// They passed, were skipped or are neutral.
    Passed,
    Pending,
    Failed,
}

/// Whether the forge itself would merge a pull request.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Mergeable {
    Yes,
    /// It has not yet taken in the latest push.
    #[default]
    Computing,
    /// The base demands a branch that is up to date.
    Behind,
    /// It would not, for the reason in this clause.
    No(String),
}

/// A pull request's standing with the base's merge queue or merge train.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum MergeQueue {
    #[default]
    None,
    Open,
    Entered,
    /// What this token enqueues starts no checks.
    Useless,
}

#[derive(Clone, Debug, Default)]
pub struct MergeStatus {
    pub is_open: bool,
    pub base: String,
    pub is_draft: bool,
    pub changes_requested: bool,
    pub checks: CheckState,
    /// The base does not let a commit in before some check has passed.
    pub requires_checks: bool,
    pub mergeable: Mergeable,
    pub queue: MergeQueue,
    /// The methods that the base allows, the preferred one first.
    pub methods: Vec<MergeMethod>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Account {
    #[serde(default, alias = "databaseId")]
    pub id: Option<i64>,
    pub login: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

#[derive(Clone, Debug)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub title: String,
    pub body: String,
    pub head: String,
    /// The branch's tip. It trails a push, so it counts only once the pull request is finished.
    pub head_commit: String,
    pub base: String,
    pub from_fork: bool,
    pub is_draft: bool,
    pub author: Account,
}

/// Some of the pull requests that were changed last.
pub struct LatestPulls {
    pub pulls: Vec<PullRequest>,
    /// No earlier one follows.
    pub are_all: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PullRequestText {
    pub title: String,
    pub body: String,
    /// Whether it is opened as a draft.
    pub draft: bool,
}

/// What to change in a pull request.
#[derive(Clone, Debug, PartialEq)]
pub struct PullRequestUpdate {
    pub title: Option<String>,
    pub body: String,
    pub close: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub tag: String,
    pub text: String,
    pub is_prerelease: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitRange {
    /// The first line of each message, newest first.
    pub subjects: Vec<String>,
    pub total: usize,
}

/// How a text links to a repository's files and pull requests.
#[derive(Clone, Debug)]
pub struct FileUrls {
    /// A file's URL, up to the `/COMMIT/PATH` that ends it.
    pub prefix: String,
    /// The character that makes a link of a pull request's number.
    pub pull_sign: char,
}

impl FileUrls {
    /// The URL of a line as a commit has it, which stays right whatever the branches do.
    pub fn line(&self, commit: &str, file: &str, line: usize) -> String {
        const ESCAPED: &AsciiSet =
            &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
        format!("{}/{commit}/{}#L{line}", self.prefix, utf8_percent_encode(file, ESCAPED))
    }
}
