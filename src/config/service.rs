//! The operator's settings for a process that stays up.

use std::sync::LazyLock;

use jiff::Timestamp;

use crate::domain::types::cron::{Cron, Zone};
use crate::domain::types::diagnostic::Problem;
use crate::sys::secret::Secret;

#[expect(clippy::expect_used, reason = "the line is a literal, and tests use it")]
static DEFAULT_SCHEDULE: LazyLock<Cron> =
    LazyLock::new(|| "*/5 * * * *".parse().expect("the default schedule is valid"));
const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

#[derive(Clone)]
pub struct Service {
    /// `HOST:PORT`.
    pub listen: String,
    pub webhook_secret: Option<Secret>,
    pub status_token: Option<Secret>,
    pub status_public: bool,
}

/// When a repository gets a pass.
#[derive(Clone, Default)]
pub struct Timing {
    pub(super) schedule: Option<Cron>,
    pub zone: Zone,
}

impl Timing {
    pub fn schedule(&self) -> &Cron {
        self.schedule.as_ref().unwrap_or_else(|| &DEFAULT_SCHEDULE)
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.schedule().next_after(time, self.zone)
    }
}

/// Reads `listen`: `HOST:PORT`, or `:PORT` for every interface.
pub fn address(listen: Option<&str>) -> Result<String, Problem> {
    if let Some((host, port)) = listen.unwrap_or(DEFAULT_LISTEN).trim().rsplit_once(':')
        && let Ok(port) = port.parse::<u16>()
        && !host.contains(['/', '@', ' '])
    {
        return Ok(format!("{}:{port}", if host.is_empty() { "0.0.0.0" } else { host }));
    }
    let remedy = "write it as `127.0.0.1:8080`, or as `0.0.0.0:8080` in a container";
    Err(Problem::new("`listen` is not HOST:PORT", remedy))
}
