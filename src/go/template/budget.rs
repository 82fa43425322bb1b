//! What one run of a template may use. Work is counted, not timed, so a template fails on every
//! machine or on none.

use std::cell::Cell;

use super::fault::{TemplateFault, TemplateResult};

pub const MAX_SOURCE: usize = 64 << 10;
pub const MAX_OUTPUT: usize = 256 << 10;
/// Of blocks, parentheses and template calls together, and of values within values.
pub const MAX_DEPTH: usize = 100;
const MAX_STEPS: usize = 5_000_000;
/// All that a run allocates, whether or not it is freed again.
const MAX_MEMORY: usize = 64 << 20;
const BYTES_PER_STEP: usize = 16;
/// What an item of a list or a dictionary counts as, besides its content.
const ITEM_BYTES: usize = 32;

#[derive(Default)]
pub struct RunBudget {
    steps: Cell<usize>,
    memory: Cell<usize>,
}

impl RunBudget {
    pub fn step(&self, steps: usize) -> TemplateResult<()> {
        spend(&self.steps, steps, MAX_STEPS)
            .ok_or_else(|| TemplateFault::limit(format!("it takes more than {MAX_STEPS} steps")))
    }

    /// What has been used, with memory counted as steps.
    pub fn used(&self) -> usize {
        self.steps.get().min(MAX_STEPS) + self.memory.get().min(MAX_MEMORY) / (4 * BYTES_PER_STEP)
    }

    pub fn read(&self, text: &str) -> TemplateResult<()> {
        self.step(1 + text.len() / BYTES_PER_STEP)
    }

    /// Comes before any allocation that can be many times larger than what it is made from.
    pub fn allocate(&self, bytes: usize) -> TemplateResult<()> {
        spend(&self.memory, bytes, MAX_MEMORY).ok_or_else(|| {
            TemplateFault::limit(format!("its values take over {} MiB", MAX_MEMORY >> 20))
        })
    }

    pub fn allocate_items(&self, items: usize) -> TemplateResult<()> {
        self.allocate(items.saturating_mul(ITEM_BYTES))
    }

    pub fn append(&self, output: &mut String, text: &str) -> TemplateResult<()> {
        self.allocate(text.len())?;
        output.push_str(text);
        Ok(())
    }

    /// One step into something nested. Returns the new depth.
    pub fn descend(&self, depth: usize) -> TemplateResult<usize> {
        self.step(1)?;
        if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(too_deep()) }
    }
}

pub fn too_deep() -> TemplateFault {
    TemplateFault::limit(format!("it nests more than {MAX_DEPTH} levels deep"))
}

fn spend(used: &Cell<usize>, amount: usize, limit: usize) -> Option<()> {
    used.set(used.get().saturating_add(amount));
    (used.get() <= limit).then_some(())
}
