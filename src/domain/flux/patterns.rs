//! The compiled patterns of one repository.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::domain::types::budget::{Budget, WorkKind};
use crate::domain::types::diagnostic::Location;
use crate::go::regexp::Pattern;

/// A pattern for tags compiles to a few KiB, but twenty characters can take a thousand times that.
/// Each size limit is tried in turn, for a price in bytes.
const SIZES: [(usize, usize); 4] =
    [(32 << 10, 4 << 10), (256 << 10, 256 << 10), (2 << 20, 2 << 20), (10 << 20, 8 << 20)];

/// Every cluster has its own copy of a policy, and compiling is slow.
#[derive(Default)]
pub struct Patterns {
    compiled: RefCell<HashMap<String, Result<Pattern, String>>>,
    budget: Budget,
}

impl Patterns {
    pub fn new(budget: &Budget) -> Self {
        Self { budget: budget.clone(), ..Self::default() }
    }

    pub fn compile(
        &self,
        source: &str,
        location: impl Fn() -> Location,
    ) -> Result<Pattern, String> {
        let compile = || {
            let mut outcome = Err("the repository is past its budget".to_owned());
            for (limit, price) in SIZES {
                if !self.budget.spend(WorkKind::PatternByte, price, &location) {
                    break;
                }
                outcome = Pattern::within(source, limit);
                if !outcome.as_ref().is_err_and(|reason| reason.contains("size limit")) {
                    break;
                }
            }
            outcome
        };
        self.compiled.borrow_mut().entry(source.to_owned()).or_insert_with(compile).clone()
    }
}
