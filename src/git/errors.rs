//! Tells from git's words whether a failure may pass, and what to do about one that will not.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::types::diagnostic::{ProblemKind, WORKFLOW_RIGHT};
use crate::domain::types::text::regex;
use crate::sys::retry::RetryDecision;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GitError {
    /// The network or the server; it may work in a moment.
    Passing,
    /// The host was given up, or cannot be trusted.
    Unreachable(&'static str),
    Login,
    /// The server has no such repository, or hides it from this login.
    NotFound,
    RateLimited,
    Moved,
    /// The branch's pull request is in a merge queue.
    Queued,
    /// The server said no, and this is the remedy.
    Refused(&'static str),
    /// The cache may be the cause.
    Unknown,
}

pub const NETWORK: &str = "check the URL, the network and the proxy, and run again";
const NO_WORKFLOW_RIGHT: &str = "create or update workflow";
const RIGHTS: &str = "give the token or SSH key write access to the repository";
const RULES: &str = "exempt the bot or `imagebump/*` from this rule: the bot must create, force-push and delete its branches";

/// Git's or the server's words, in lower case, and what they mean. The first that fits counts.
const BY_WORDS: [(&[&str], GitError); 17] = [
    (&["queued for merging", "added to a merge queue"], GitError::Queued),
    (
        &["could not read username", "could not read password", "authentication failed"],
        GitError::Login,
    ),
    (&["repository not found"], GitError::NotFound),
    (&["too many requests", "requested too many times"], GitError::RateLimited),
    (
        &["host key verification failed"],
        GitError::Refused(
            "check the server's key, and add it to ~/.ssh/known_hosts, `ssh.knownHostsFile` or IMAGEBUMP_KNOWN_HOSTS",
        ),
    ),
    (
        &["permission denied (", "too many authentication failures"],
        GitError::Refused(
            "add the SSH key's public half to the repository or the bot's account; a key with a passphrase must be in ssh-agent",
        ),
    ),
    (
        &[
            "certificate problem",
            "certificate verification failed",
            "certificate subject name",
            "certificate signer",
        ],
        GitError::Unreachable(
            "trust the server's CA: add it to the system's, or set GIT_SSL_CAINFO",
        ),
    ),
    (&[NO_WORKFLOW_RIGHT], GitError::Refused(WORKFLOW_RIGHT)),
    (
        &["verified signatures", "must be signed", "unverified commit"],
        GitError::Refused(
            "set `signing` to a key that the forge knows, with its account as `committer`; on GitHub an App signs too",
        ),
    ),
    (
        &["not a member of team", "cannot push commits for", "private email", "'s email '"],
        GitError::Refused(
            "set the automation's `git.commit.author` to an address that this rule allows",
        ),
    ),
    (
        &["commit message does not", "commit message must", "commit message contains"],
        GitError::Refused(
            "make the automation's `messageTemplate` fit this rule, or exempt the bot",
        ),
    ),
    (
        &["repository was archived", "is archived", "archived project"],
        GitError::Refused("unarchive the repository, or take it out of the settings"),
    ),
    (
        &["saml sso"],
        GitError::Refused("authorize the token or key for the organization's single sign-on"),
    ),
    (
        &["protected", "rule violation", "does not follow the pattern", "denying", "prohibited"],
        GitError::Refused(RULES),
    ),
    (
        &["not allowed to push", "write access", "read only", "denied to ", "denied for writing"],
        GitError::Refused(RIGHTS),
    ),
    (&["hook declined"], GitError::Refused(RULES)),
    // The server hangs up after these, though the network works.
    (&["not our ref", "unadvertised object", "bad object", "corrupt"], GitError::Unknown),
];

const PASSING: [&str; 16] = [
    "failed to connect",
    "unable to connect",
    "could not resolve",
    "connection refused",
    "connection reset",
    "connection closed",
    "timed out",
    "not responding",
    "network is unreachable",
    "no route to host",
    "empty reply",
    "recv failure",
    "early eof",
    "rpc failed",
    "unexpected disconnect",
    "tls connection",
];

/// Git has no exit status for a full disk, and only says so.
pub fn problem_kind(said: &str) -> ProblemKind {
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    match (has(&["No space left on device", "quota exceeded"]), has(&[NO_WORKFLOW_RIGHT])) {
        (true, _) => ProblemKind::DiskFull,
        (_, true) => ProblemKind::NoWorkflowRight,
        _ => ProblemKind::Other,
    }
}

impl GitError {
    pub fn of(said: &str) -> Self {
        static STATUS: LazyLock<Regex> = LazyLock::new(|| regex(r"returned error: ([0-9]{3})"));
        // A repository or a branch may have any of the words in its name.
        static NAMES: LazyLock<Regex> = LazyLock::new(|| regex(r"\S+/\S+"));
        let said = NAMES.replace_all(said, "").to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let status = STATUS.captures(&said).and_then(|found| found[1].parse::<u16>().ok());
        let worded = BY_WORDS.iter().find(|(words, _)| has(words));
        match (status, worded) {
            (Some(300..=399), _) => Self::Moved,
            (Some(401), _) => Self::Login,
            (Some(429), _) => Self::RateLimited,
            (Some(status), _)
                if RetryDecision::of_reply(status, &Default::default()) == RetryDecision::Retry =>
            {
                Self::Passing
            }
            (_, Some((_, error))) => *error,
            (Some(403), _) => Self::Refused(
                "give the token access to the repository, and write access unless this is a dry run",
            ),
            (Some(_), _) => Self::Unknown,
            _ if has(&["operation too slow"]) => Self::Unreachable(
                "run again; if the host is just slow, raise `retries.hostTimeout`",
            ),
            _ if has(&PASSING) => Self::Passing,
            _ => Self::Unknown,
        }
    }

    pub fn retry_decision(self) -> RetryDecision {
        match self {
            Self::Passing => RetryDecision::Retry,
            Self::Unreachable(_) => RetryDecision::Failed,
            _ => RetryDecision::Answered,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_network_and_the_server_are_worth_another_try() {
        for (said, passes) in [
            (
                "unable to access 'https://h/protected/': The requested URL returned error: 503",
                true,
            ),
            ("RPC failed; HTTP 429 curl 22 The requested URL returned error: 429", false),
            ("RPC failed; curl 56 Recv failure: Connection reset by peer", true),
            ("ssh: connect to host h port 22: Connection refused", true),
            ("RPC failed; HTTP 403 curl 22 The requested URL returned error: 403", false),
            ("RPC failed; HTTP 413 curl 22 The requested URL returned error: 413", false),
            ("git@h: Permission denied (publickey).", false),
            ("SSL certificate problem: self-signed certificate", false),
            ("upload-pack: not our ref 1234\nfatal: early EOF", false),
        ] {
            assert_eq!(GitError::of(said) == GitError::Passing, passes, "{said}");
        }
    }
}
