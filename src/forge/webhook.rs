//! Webhooks: what an event means to the bot, and the parts of proving and reading one that senders
//! share. An event only ever says where to look: the pass finds out what is there.

use std::borrow::Cow;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use http::HeaderMap;
use http::request::Parts;
use jiff::Timestamp;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::json::each;
pub use super::json::first_text;
use crate::domain::types::git::BRANCH_PREFIX;
use crate::domain::types::text::{authority, sha256_hex};

/// No forge or registry has longer names, and events are kept for a while.
const MAX_NAME: usize = 1024;

/// How one sender proves and words its webhooks.
pub trait WebhookReader: Sync {
    /// Whether the request holds the secret itself, where this sender would put it.
    fn shows_secret(&self, _head: &Parts, _secret: &str) -> bool {
        false
    }

    /// The headers that may hold a signature. The first that is present counts.
    fn signature_headers(&self) -> &'static [&'static str];

    fn is_signed(&self, request: &SignedRequest, secret: &str) -> bool {
        is_hex_hmac(request.signature, secret, request.body)
    }

    fn events(&self, headers: &HeaderMap, body: &Value) -> Vec<WebhookEvent>;
}

pub struct SignedRequest<'a> {
    pub headers: &'a HeaderMap,
    pub signature: &'a str,
    pub body: &'a [u8],
    pub received: Timestamp,
}

/// Hosts and paths are in lower case. A host is empty if the event names none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WebhookEvent {
    /// A tag was pushed or deleted. `sure` is for a registry that is known by no other host name.
    Image {
        host: String,
        path: String,
        sure: bool,
    },
    Push {
        host: String,
        path: String,
        branch: String,
        is_default: bool,
    },
    /// Someone acted on one of the bot's pull requests.
    PullRequest {
        host: String,
        path: String,
    },
    /// A check has ended or a review has come, which may let one of them merge.
    CheckOrReview {
        host: String,
        path: String,
    },
    /// A repository was made, removed or changed, so its owner's listing may differ.
    Owner {
        host: String,
        path: String,
    },
}

impl WebhookEvent {
    pub fn place(&self) -> (&str, &str) {
        let (Self::Image { host, path, .. }
        | Self::Push { host, path, .. }
        | Self::PullRequest { host, path }
        | Self::CheckOrReview { host, path }
        | Self::Owner { host, path }) = self;
        (host, path)
    }

    /// A server that someone hosts may know itself by another name than its users do.
    pub fn may_use_alias(&self) -> bool {
        !matches!(self, Self::Image { sure: true, .. })
    }

    /// Whether it names a path, and is small enough to keep.
    pub fn is_sane(&self) -> bool {
        let branch = if let Self::Push { branch, .. } = self { branch.len() } else { 0 };
        let (host, path) = self.place();
        !path.is_empty() && host.len() + path.len() + branch <= MAX_NAME
    }
}

/// The kinds of a forge's events that the bot reads.
#[derive(Clone, Copy)]
pub(super) enum WebhookTopic {
    Push,
    PullRequest,
    CheckOrReview,
    Repository,
}

/// Where one kind of forge puts each fact in an event's body, as JSON pointers. Of several, the first
/// that is present counts.
pub(super) struct WebhookFields {
    pub repository_url: &'static [&'static str],
    pub repository_path: &'static str,
    pub default_branch: &'static str,
    /// The pull request's branch, under each name that it has.
    pub pull_branch: &'static [&'static str],
    pub pull_author_id: &'static str,
    pub sender_id: &'static str,
    pub check_state: &'static [&'static str],
    pub check_branch: &'static [&'static str],
}

impl WebhookFields {
    pub fn event(&self, topic: WebhookTopic, body: &Value) -> Option<WebhookEvent> {
        let host = host_of(first_text(body, self.repository_url));
        let path = first_text(body, &[self.repository_path])?.to_lowercase();
        match topic {
            WebhookTopic::Push => {
                let branch = first_text(body, &["/ref"])?.strip_prefix("refs/heads/")?.to_owned();
                let default = first_text(body, &[self.default_branch]);
                let is_default = default.is_none_or(|default| default == branch);
                // A person's push to one of the bot's branches comes as an event of its pull request too.
                (!is_bot_branch(&branch)).then_some(WebhookEvent::Push {
                    host,
                    path,
                    branch,
                    is_default,
                })
            }
            WebhookTopic::PullRequest => self
                .is_changed_by_a_person(body)
                .then_some(WebhookEvent::PullRequest { host, path }),
            WebhookTopic::CheckOrReview => {
                self.may_allow_a_merge(body).then_some(WebhookEvent::CheckOrReview { host, path })
            }
            WebhookTopic::Repository => Some(WebhookEvent::Owner { host, path }),
        }
    }

    /// Whether someone other than its author, the bot, changed a pull request from one of its branches.
    fn is_changed_by_a_person(&self, body: &Value) -> bool {
        let mut branches =
            self.pull_branch.iter().filter_map(|pointer| first_text(body, &[pointer]));
        let id = |pointer| body.pointer(pointer).and_then(Value::as_i64);
        let author = id(self.pull_author_id);
        branches.any(is_bot_branch) && (author.is_none() || author != id(self.sender_id))
    }

    /// Whether a check or review is final, and names one of the bot's branches or none at all.
    fn may_allow_a_merge(&self, body: &Value) -> bool {
        const UNFINISHED: [&str; 7] =
            ["pending", "queued", "requested", "waiting", "in_progress", "running", "created"];
        let listed = each(&body["branches"], "name").filter_map(Value::as_str);
        let mut branches = first_text(body, self.check_branch).into_iter().chain(listed).peekable();
        !first_text(body, self.check_state).is_some_and(|state| UNFINISHED.contains(&state))
            && (branches.peek().is_none() || branches.any(is_bot_branch))
    }
}

fn is_bot_branch(branch: &str) -> bool {
    branch.starts_with(BRANCH_PREFIX)
}

/// The host of a URL, or nothing.
pub fn host_of(url: Option<&str>) -> String {
    url.and_then(|url| Url::parse(url).ok()).map(|url| authority(&url)).unwrap_or_default()
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// The JSON of a body. Some forges can be set to send it as the field of a form.
pub fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    if body.starts_with(b"payload=")
        && let Some((_, json)) = form_urlencoded::parse(body).next()
    {
        return json.into_owned().into_bytes().into();
    }
    body.into()
}

/// Compares in constant time. Both are hashed first, so that the length tells nothing either.
pub fn is_same(given: &str, secret: &str) -> bool {
    let [given, secret] = [given, secret].map(|text| sha256_hex(text.as_bytes()));
    verify_slices_are_equal(given.as_bytes(), secret.as_bytes()).is_ok()
}

pub(super) fn hmac_sha256(key: &[u8], message: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message)
}

/// Whether `signature` is the HMAC-SHA256 of `message` in hex, bare or after `sha256=`.
pub(super) fn is_hex_hmac(signature: &str, secret: &str, message: &[u8]) -> bool {
    let given = signature.strip_prefix("sha256=").unwrap_or(signature).to_ascii_lowercase();
    is_same(&given, &hex::encode(hmac_sha256(secret.as_bytes(), message)))
}
