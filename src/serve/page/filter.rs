//! What a visitor has narrowed the status page to.

use crate::domain::report::{WaitingUpdate, json_name};
use crate::serve::status::JobStatus;

/// Each is in lower case, and empty if it narrows nothing.
#[derive(Default)]
pub struct PageFilter {
    pub repository: String,
    pub image: String,
    /// `failing`, `stuck`, or the cause of a wait.
    pub state: String,
}

impl PageFilter {
    pub fn of(query: &str) -> Self {
        let value = |name| {
            let found = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
            found.map(|(_, value)| value.trim().to_lowercase()).unwrap_or_default()
        };
        Self { repository: value("repository"), image: value("image"), state: value("state") }
    }

    pub fn has_job(&self, job: &JobStatus) -> bool {
        let has_state = match self.state.as_str() {
            "" => true,
            "failing" => job.is_failing(),
            _ => job.waits().iter().any(|update| self.has_wait(update)),
        };
        let mut versions = job.last.iter().flat_map(|last| last.targets.versions());
        has_state
            && has(&job.name, &self.repository)
            && (self.image.is_empty() || versions.any(|(image, _)| self.has_image(image)))
    }

    pub fn has_image(&self, name: &str) -> bool {
        has(name, &self.image)
    }

    pub fn has_wait(&self, update: &WaitingUpdate) -> bool {
        has(&update.image, &self.image)
            && match self.state.as_str() {
                "" | "failing" => true,
                "stuck" => update.cause.is_trouble(),
                cause => json_name(update.cause) == cause,
            }
    }
}

fn has(text: &str, part: &str) -> bool {
    part.is_empty() || text.to_lowercase().contains(part)
}
