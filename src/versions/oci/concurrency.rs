//! How many lookups one registry gets at once: more while it keeps up, fewer after a 429 or a
//! similar error.

use std::num::NonZeroU8;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const FIRST: usize = 16;
const MOST: usize = 64;

pub struct AdaptiveConcurrency {
    free: Semaphore,
    size: Mutex<Size>,
}

struct Size {
    wanted: usize,
    /// Free or taken. After a cut it is above `wanted`, until enough have come back.
    permits: usize,
    ceiling: usize,
    cuts: usize,
    /// Since it last grew.
    answers: usize,
}

pub struct LookupPermit<'a> {
    concurrency: &'a AdaptiveConcurrency,
    /// When it began. A burst of refusals is one cut.
    cuts: usize,
}

impl AdaptiveConcurrency {
    pub fn new(ceiling: Option<NonZeroU8>) -> Self {
        let (wanted, ceiling) = ceiling.map_or((FIRST, MOST), |n| (n.get().into(), n.get().into()));
        let size = Size { wanted, permits: wanted, ceiling, cuts: 0, answers: 0 };
        Self { free: Semaphore::new(wanted), size: Mutex::new(size) }
    }

    pub async fn acquire(&self) -> LookupPermit<'_> {
        // It is never closed.
        if let Ok(permit) = self.free.acquire().await {
            permit.forget();
        }
        LookupPermit { concurrency: self, cuts: self.size.lock().cuts }
    }

    fn change(&self, change: impl FnOnce(&mut Size)) {
        let mut size = self.size.lock();
        change(&mut size);
        if size.permits < size.wanted {
            self.free.add_permits(size.wanted - size.permits);
            size.permits = size.wanted;
        }
        size.permits -= self.free.forget_permits(size.permits - size.wanted);
    }
}

impl LookupPermit<'_> {
    /// It doubles with each round of answers, and once it has been cut it gains one.
    pub fn was_answered(&self) {
        self.concurrency.change(|size| {
            size.answers += 1;
            if size.wanted < size.ceiling && (size.cuts == 0 || size.answers >= size.wanted) {
                (size.wanted, size.answers) = (size.wanted + 1, 0);
            }
        });
    }

    pub fn was_throttled(&self) {
        self.concurrency.change(|size| {
            if size.cuts == self.cuts {
                (size.wanted, size.answers) = (size.wanted.div_ceil(2), 0);
                size.cuts += 1;
            }
        });
    }
}

impl Drop for LookupPermit<'_> {
    fn drop(&mut self) {
        self.concurrency.change(|size| size.permits -= 1);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn all_of(concurrency: &AdaptiveConcurrency) -> Vec<LookupPermit<'_>> {
        std::iter::from_fn(|| concurrency.acquire().now_or_never()).collect()
    }

    #[test]
    fn it_doubles_to_its_ceiling_halves_once_for_a_burst_and_then_grows_slowly() {
        let fine: fn(&LookupPermit) = |permit| permit.was_answered();
        let throttled: fn(&LookupPermit) = |permit| permit.was_throttled();
        let sizes = |ceiling| {
            let concurrency = AdaptiveConcurrency::new(NonZeroU8::new(ceiling));
            [fine, fine, fine, throttled, throttled, fine, fine].map(|reply| {
                let permits = all_of(&concurrency);
                permits.iter().for_each(reply);
                permits.len()
            })
        };
        assert_eq!(sizes(0), [16, 32, 64, 64, 32, 16, 17]);
        assert_eq!(sizes(2), [2, 2, 2, 2, 1, 1, 2]);
    }
}
