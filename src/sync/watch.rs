//! Keeps, from pass to pass, since when each update has waited and what each chat has been told.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use url::Url;

use super::pass::Pass;
use crate::config::{Chat, RepoConfig};
use crate::domain::report::{Announced, Report, WaitStarts};
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::text::fingerprint;
use crate::sys::disk_cache::{CacheFolder, DiskCache};
use crate::sys::http::{describe, send_unredirected};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Watched {
    starts: WaitStarts,
    /// By the chat's position in `notify`.
    announced: BTreeMap<usize, Announced>,
}

impl Pass {
    /// Gives a report its waits, and tells the chats what is new. A dry run changes nothing.
    pub(super) async fn watch(&self, repository: &RepoConfig, report: &mut Report) {
        let (cache, now) =
            (DiskCache::new(self.cache_dir.as_deref(), CacheFolder::Waits), Timestamp::now());
        let key =
            fingerprint([&repository.key, repository.branch.as_deref().unwrap_or_default()], 32);
        let before: Watched = cache.get(&key).unwrap_or_default();
        let mut after = before.clone();
        report.waits = report.waiting(&before.starts, now);
        if self.dry_run {
            return;
        }
        after.starts = before.starts.after(report);
        let mut warnings = Vec::new();
        for (position, chat) in repository.chats.iter().enumerate() {
            let known = before.announced.get(&position).cloned().unwrap_or_default();
            let Some((text, announced)) =
                known.news(&repository.key, report, chat.stuck_after, now)
            else {
                continue;
            };
            match self.post(chat, &text).await {
                Ok(()) => drop(after.announced.insert(position, announced)),
                Err(problem) => warnings.push(
                    problem.about(format!("`notify[{position}]`")).general(Code::NotNotified),
                ),
            }
        }
        report.add_diagnostics(warnings);
        if after != before {
            cache.put(&key, &after);
        }
    }

    /// The address is the secret, so no error has it or the reply.
    async fn post(&self, chat: &Chat, text: &str) -> Result<(), Problem> {
        let failure = |cause: String| {
            Problem::new(
                cause,
                format!("check the address in {}; the next pass tries again", chat.url.origin),
            )
        };
        let url = Url::parse(chat.url.text()?.expose_secret().trim())
            .map_err(|_| failure("its address is no URL".to_owned()))?;
        let request = self
            .http
            .client_for(&url)?
            .post(url)
            .timeout(TIMEOUT)
            .json(&serde_json::json!({ "text": text }));
        match send_unredirected(request).await {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => Err(failure(format!("the chat answered {}", reply.status()))),
            Err(error) => Err(failure(format!(
                "the chat cannot be reached: {}",
                describe(&error.without_url())
            ))),
        }
    }
}
