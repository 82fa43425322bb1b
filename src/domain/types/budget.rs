//! The work that one repository may cause. It is counted, not timed, so a repository is refused on
//! every machine or on none.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::diagnostic::{Code, Diagnostic, Location, Problem};

/// A unit is about a nanosecond of a release build.
const LIMIT: usize = 4_000_000_000;

#[derive(Clone, Copy)]
pub enum WorkKind {
    /// One object goes through one overlay or Kustomization.
    Object,
    /// One byte of a compiled pattern. Its price also bounds the memory that patterns hold.
    PatternByte,
    /// One tag meets one condition of a policy.
    Comparison,
    TemplateStep,
}

impl WorkKind {
    fn price(self) -> usize {
        match self {
            Self::Object => 8_000,
            Self::PatternByte => 100,
            Self::Comparison => 20,
            Self::TemplateStep => 50,
        }
    }

    fn problem(self) -> Problem {
        let (what, remedy) = match self {
            Self::Object => (
                "expanding overlays and Kustomizations",
                "find those that include one another many times",
            ),
            Self::PatternByte => (
                "compiling patterns",
                "use fewer, or ASCII classes such as `[a-z]` in place of `\\pL`",
            ),
            Self::Comparison => (
                "comparing tags",
                "shorten the longest ranges, `extract` texts and exclusion lists",
            ),
            Self::TemplateStep => ("running templates", "take the loops out of them"),
        };
        Problem::new(
            format!("the repository's budget of work ran out here, while {what}"),
            format!("{remedy}; until then nothing is updated"),
        )
    }
}

/// Its clones share one account.
#[derive(Clone, Debug, Default)]
pub struct Budget(Arc<Spending>);

#[derive(Debug, Default)]
struct Spending {
    spent: AtomicUsize,
    refusal: OnceLock<Diagnostic>,
}

impl Budget {
    /// Counts work for a place, and says whether it may be done.
    pub fn spend(&self, work: WorkKind, amount: usize, place: impl FnOnce() -> Location) -> bool {
        let cost = amount.saturating_mul(work.price()).min(LIMIT + 1);
        if !self.is_spent() && self.0.spent.fetch_add(cost, Ordering::Relaxed) + cost > LIMIT {
            self.0.refusal.get_or_init(|| work.problem().at(Code::BuildLimit, &place()));
        }
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.0.refusal.get().is_some()
    }

    /// The error to report if it ran out.
    pub fn refusal(&self) -> Option<Diagnostic> {
        self.0.refusal.get().cloned()
    }

    /// What is left, as an account of its own. A pass that plans twice pays once.
    pub fn remainder(&self) -> Self {
        let spent = self.0.spent.load(Ordering::Relaxed).into();
        Self(Arc::new(Spending { spent, refusal: self.0.refusal.clone() }))
    }
}
