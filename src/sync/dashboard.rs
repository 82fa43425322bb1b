//! Keeps a repository's dashboard: reads its ticks before a pass, and writes it after one.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::memory::RepoMemory;
use crate::domain::report::{DASHBOARD_TITLE, DashboardText, Report, is_dashboard, ticked_holds};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::forge::{Forge, Issue, IssueText, IssueTracker};

/// How far the bot's issues are searched before a new one is opened. On GitHub its pull requests
/// are among them.
const MAX_PAGES: u32 = 20;

#[derive(Default)]
pub struct Dashboard {
    pub forge: Option<Rc<dyn Forge>>,
    is_on: bool,
    /// `None` until it has been looked for.
    issue: Option<Result<Option<Issue>, Problem>>,
    /// The ticks that this pass has acted on.
    freed: BTreeSet<String>,
}

fn body(issue: &Issue) -> &str {
    issue.body.as_deref().unwrap_or_default()
}

impl Dashboard {
    /// Ends the holds whose boxes are ticked.
    pub async fn read(&mut self, is_on: bool, memory: &RepoMemory) {
        let number = memory.facts.lock().dashboard;
        self.is_on = is_on;
        if self.issue.is_none() && (is_on || number.is_some()) {
            self.issue = Some(self.find(number, 1).await);
        }
        if let Some(Ok(Some(issue))) = self.issue.as_ref().filter(|_| is_on) {
            self.freed = ticked_holds(body(issue));
            memory.facts.lock().history.free(&self.freed);
        }
    }

    /// It is looked up, but no tick is acted on.
    pub async fn read_without_settings(&mut self, is_on: bool, memory: &RepoMemory) {
        let number = memory.facts.lock().dashboard;
        self.is_on = is_on || number.is_some();
        if self.is_on {
            self.issue = Some(self.find(number, 1).await);
        }
    }

    /// The memory must have been saved, since this takes away the ticks. A failure is a warning.
    pub async fn write(self, report: &Report, memory: &RepoMemory) -> Option<Diagnostic> {
        let outcome = match self.issue.clone()? {
            Ok(issue) => self.update(issue, report, memory).await,
            Err(problem) => Err(problem),
        };
        let remedy = "turn on the repository's issues and let the token write them (`issues: write` in a workflow), or set `dashboard: false`";
        outcome
            .err()
            .map(|problem| Problem::new(problem.cause, remedy).general(Code::DashboardNotWritten))
    }

    fn tracker(&self) -> Option<(&dyn Forge, &dyn IssueTracker)> {
        let forge = self.forge.as_deref()?;
        Some((forge, forge.issues()?))
    }

    /// Anyone can open an issue with the stamp, so only the memory or the author tells it.
    async fn find(&self, number: Option<u64>, pages: u32) -> Result<Option<Issue>, Problem> {
        let Some((forge, tracker)) = self.tracker() else { return Ok(None) };
        if let Some(number) = number {
            match tracker.issue(number).await {
                Ok(issue) if issue.number == number && is_dashboard(body(&issue)) => {
                    return Ok(Some(issue));
                }
                Err(error) if !error.has_status(404) && !error.has_status(410) => {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        let is_own = |issue: &Issue| {
            issue
                .author
                .as_ref()
                .is_some_and(|author| author.login.eq_ignore_ascii_case(&forge.account().login))
        };
        for page in 1..=pages {
            let issues = tracker.own_issues(page).await?;
            let is_past_the_end = issues.is_empty();
            let found = issues
                .into_iter()
                .filter(|issue| is_own(issue) && is_dashboard(body(issue)))
                .min_by_key(|issue| issue.number);
            if found.is_some() || is_past_the_end {
                return Ok(found);
            }
        }
        Ok(None)
    }

    async fn update(
        &self,
        issue: Option<Issue>,
        report: &Report,
        memory: &RepoMemory,
    ) -> Result<(), Problem> {
        let Some((_, tracker)) = self.tracker() else { return Ok(()) };
        let text = if self.is_on { DashboardText::of(report) } else { DashboardText::default() };
        let mut number = issue.as_ref().map(|issue| issue.number);
        let is_due = issue
            .as_ref()
            .map_or(!text.is_empty(), |issue| !text.is_in(body(issue)) || !self.freed.is_empty());
        if is_due {
            let _writing = super::shutdown::writing().await;
            let latest = self.find(number, MAX_PAGES).await?;
            number = latest.as_ref().map(|issue| issue.number);
            // A box that was ticked during this pass is left for the next.
            let has_new_tick =
                |issue: &Issue| self.is_on && !ticked_holds(body(issue)).is_subset(&self.freed);
            let is_current = |issue: &Issue| text.is_in(body(issue)) && self.freed.is_empty();
            if !latest.is_some_and(|issue| has_new_tick(&issue) || is_current(&issue))
                && (number.is_some() || !text.is_empty())
            {
                let text = IssueText {
                    title: DASHBOARD_TITLE,
                    body: &text.body(),
                    is_open: !text.is_empty(),
                };
                number = Some(tracker.write_issue(number, &text).await?.number);
                tracing::info!(number, "wrote the dashboard");
            }
        }
        memory.facts.lock().dashboard = number.filter(|_| self.is_on);
        Ok(())
    }
}
