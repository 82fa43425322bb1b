//! `notify`: the chats that hear of failures and stuck updates.

use std::path::PathBuf;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use super::secrets::SecretSources;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::duration::HumanDuration;
use crate::sys::secret::Secret;

const USUAL_WAIT: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NotifyEntry {
    /// The variable that holds the address of a Slack-compatible incoming webhook.
    url_env: Option<String>,
    /// The file that holds the address, in place of `urlEnv`.
    url_file: Option<PathBuf>,
    /// How long an update may wait before it counts as stuck. Default: `7d`.
    stuck_after: Option<HumanDuration>,
}

#[derive(Clone)]
pub struct Chat {
    pub url: Secret,
    pub stuck_after: SignedDuration,
}

impl NotifyEntry {
    pub fn chat(&self, sources: &SecretSources) -> Result<Chat, Problem> {
        let url = sources.named("url", &self.url_env, &self.url_file);
        let url = url.and_then(|url| {
            url.ok_or_else(|| Problem::new("an entry has no address", "add `urlEnv` or `urlFile`"))
        });
        let stuck_after = self.stuck_after.as_ref().map_or(USUAL_WAIT, |wait| wait.length);
        Ok(Chat { url: url.map_err(|problem| problem.about("`notify`"))?, stuck_after })
    }
}
