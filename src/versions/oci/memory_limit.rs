//! Bounds the memory that all registries together can take, whatever they send.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{Semaphore, SemaphorePermit};

/// A lookup that has read more than this is large.
pub const SMALL: usize = 1 << 20;
const LARGE_AT_ONCE: usize = 2;
/// Listings of more tags than this count towards [`MAX_KEPT_MIB`].
const LONG_LISTING: usize = 20_000;
pub const MAX_KEPT_MIB: usize = 384;
/// What a `String` takes beside its text.
const OVERHEAD: usize = 40;

pub struct MemoryLimit {
    large: Semaphore,
    kept: AtomicUsize,
}

impl MemoryLimit {
    pub fn new() -> Self {
        Self { large: Semaphore::new(LARGE_AT_ONCE), kept: AtomicUsize::new(0) }
    }

    /// Waits until another large lookup may run.
    pub async fn admit_large(&self) -> Option<SemaphorePermit<'_>> {
        self.large.acquire().await.ok()
    }

    /// Whether a listing may be kept to the end of the pass.
    pub fn keep(&self, tags: usize, bytes: usize) -> bool {
        let add = |kept| Some(kept + bytes + tags * OVERHEAD).filter(|k| *k <= MAX_KEPT_MIB << 20);
        tags <= LONG_LISTING
            || self.kept.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn long_listings_share_a_ceiling_and_short_ones_go_on() {
        let memory = MemoryLimit::new();
        assert_eq!((0..100).filter(|_| memory.keep(100_000, 2_000_000)).count(), 67);
        assert!(memory.keep(5000, 100_000));
    }

    #[test]
    fn few_large_lookups_run_at_once() {
        let memory = MemoryLimit::new();
        let mut permits: Vec<_> =
            (0..9).filter_map(|_| memory.admit_large().now_or_never()).collect();
        assert_eq!(permits.len(), LARGE_AT_ONCE);
        permits.pop();
        assert!(memory.admit_large().now_or_never().is_some());
    }
}
