//! What a forge says about merging a pull request, in the same terms for all three.

use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::ForgeKind;
use super::api::Api;
use super::reply::ForgeReply;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::forge::MergeMethod;

/// What to merge, and how.
#[derive(Clone, Copy)]
pub struct Merge<'a> {
    pub number: u64,
    pub commit: &'a str,
    pub method: MergeMethod,
    pub enqueues: bool,
}

/// How a forge that works took the request.
#[derive(Debug, PartialEq)]
pub enum Merged {
    /// Or enqueued, if that was asked.
    Yes,
    /// Not yet, or not this commit.
    Later,
    Behind,
    /// With its words.
    No(String),
}

pub const MERGE: &str = "merge";
pub const CANCEL: &str = "turn off auto-merge";
/// The remedy when auto-merge stays on.
pub const CANCEL_BY_HAND: &str = "turn it off, or take it out of the queue, by hand";
const MAX_PAGES: usize = 20;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// The earliest `merged_at` of these pull requests.
pub fn first_merge<'a>(pulls: impl Iterator<Item = &'a Value>) -> Option<Timestamp> {
    pulls.filter_map(|pull| text(&pull["merged_at"]).parse().ok()).min()
}

impl Api {
    /// For a reply to a merge: a refusal for good is no failure of the pass.
    pub(super) fn merged(&self, reply: &ForgeReply) -> Result<Merged, Problem> {
        match self.read::<Value>(MERGE, reply) {
            _ if reply.status.is_success() => Ok(Merged::Yes),
            Err(problem) if reply.is_refusal() && !reply.is_limited() => {
                Ok(Merged::No(problem.cause))
            }
            outcome => outcome.map(|_| Merged::Later),
        }
    }

    /// Null if the forge has no such thing.
    pub(super) async fn optional(&self, task: &str, path: &str) -> Result<Value, Problem> {
        let reply = self.get(path).await?;
        if reply.status == StatusCode::NOT_FOUND {
            Ok(Value::Null)
        } else {
            self.read(task, &reply)
        }
    }

    /// Every item of a list, which is under `key` if the reply is an object. `None` if the token
    /// may not read it; a forge that has no such list has no items.
    pub(super) async fn items(
        &self,
        task: &str,
        path: &str,
        key: Option<&str>,
    ) -> Result<Option<Vec<Value>>, Problem> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let request = self.request(Method::GET, path);
            let reply = self.send(request.query(&[self.page_size(), ("page", page)])).await?;
            match reply.status {
                StatusCode::FORBIDDEN if !reply.is_limited() => return Ok(None),
                StatusCode::NOT_FOUND => return Ok(Some(all)),
                _ => {}
            }
            let (json, before) = (self.read::<Value>(task, &reply)?, all.len());
            all.extend(items(key.map_or(&json, |key| &json[key])).cloned());
            if all.len() == before || !(reply.promises_more() || self.hides_next_page()) {
                return Ok(Some(all));
            }
        }
        let cause = format!("cannot {task}: there are more than {MAX_PAGES} pages of them");
        Err(Problem::new(cause, "merge this pull request by hand"))
    }

    fn page_size(&self) -> (&str, usize) {
        if self.kind == ForgeKind::Gitea { ("limit", 50) } else { ("per_page", 100) }
    }

    /// On some of its lists Gitea sends no `Link`, so only an empty page is the end.
    fn hides_next_page(&self) -> bool {
        self.kind == ForgeKind::Gitea
    }
}
