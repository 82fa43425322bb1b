//! Bounds how many repositories are worked on at once, over all passes of a process.

use std::cell::Cell;
use std::num::NonZeroU8;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Semaphore;

const DEFAULT: usize = 4;

/// Clones share the bound. Turns go in the order in which they were asked for.
#[derive(Clone)]
pub struct RepoLimiter {
    free: Arc<Semaphore>,
    count: Rc<Cell<usize>>,
}

impl RepoLimiter {
    pub fn new(count: Option<NonZeroU8>) -> Self {
        let turns = Self { free: Arc::new(Semaphore::new(0)), count: Rc::default() };
        turns.resize(count);
        turns
    }

    pub fn count(&self) -> usize {
        self.count.get()
    }

    /// Fewer turns take effect as those under way end.
    pub fn resize(&self, count: Option<NonZeroU8>) {
        let count = count.map_or(DEFAULT, |count| count.get().into());
        let before = self.count.replace(count);
        self.free.add_permits(count.saturating_sub(before));
        for _ in count..before {
            let surplus = self.free.clone().acquire_owned();
            tokio::spawn(async { surplus.await.map(|turn| turn.forget()) });
        }
    }

    pub async fn take<T>(&self, work: impl Future<Output = T>) -> T {
        let _turn = self.free.acquire().await;
        work.await
    }
}
