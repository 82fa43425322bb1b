//! Bounds how many repositories are worked on at once, over all passes of a process, and gives each
//! a thread.
//!
//! The runtime's own thread drives every socket and timer, so it must not parse or plan: that time
//! would count as the silence of whichever host others are waiting for. For the same reason, work
//! must not compute at length while it has a lookup in flight, since a neighbour may share it.

use std::num::NonZeroU8;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot, watch};

use crate::domain::types::diagnostic::Problem;

const DEFAULT: usize = 4;
/// The limits on nesting in YAML and templates suit a main thread's stack, which is this large.
const STACK_BYTES: usize = 8 << 20;

/// Clones share the bound. Work starts in the order in which it was asked for.
#[derive(Clone)]
pub struct RepoLimiter {
    free: Arc<Semaphore>,
    count: Arc<AtomicUsize>,
    /// Each thread holds one of this channel's receivers.
    threads: watch::Sender<()>,
}

impl RepoLimiter {
    pub fn new(count: Option<NonZeroU8>) -> Self {
        let (free, threads) = (Arc::new(Semaphore::new(0)), watch::Sender::new(()));
        let limiter = Self { free, count: Arc::default(), threads };
        limiter.resize(count);
        limiter
    }

    pub fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    /// A lower bound takes effect as the work under way ends.
    pub fn resize(&self, count: Option<NonZeroU8>) {
        let count = count.map_or(DEFAULT, |count| count.get().into());
        let before = self.count.swap(count, Ordering::Relaxed);
        self.free.add_permits(count.saturating_sub(before));
        for _ in count..before {
            let surplus = self.free.clone().acquire_owned();
            tokio::spawn(async { surplus.await.map(|permit| permit.forget()) });
        }
    }

    /// Runs work that does little but wait, on the caller's thread.
    pub async fn take<T>(&self, work: impl Future<Output = T>) -> T {
        let _permit = self.free.acquire().await;
        work.await
    }

    /// Runs work on a thread of its own. If this future is dropped, so is the work when it next waits.
    pub async fn on_thread<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let held = (self.free.clone().acquire_owned().await, self.threads.subscribe());
        let (runtime, (mut sender, receiver)) = (Handle::current(), oneshot::channel());
        let drive = move || {
            let _held = held;
            let output = runtime.block_on(async {
                tokio::select! {
                    biased;
                    () = sender.closed() => None,
                    output = work() => Some(output),
                }
            });
            sender.send(output).ok();
        };
        let failure = |cause: String| {
            Problem::new(cause, "raise the limit on processes or memory, or lower `concurrency`")
        };
        let builder = thread::Builder::new().name("repository".to_owned()).stack_size(STACK_BYTES);
        let thread = (builder.spawn(drive))
            .map_err(|error| failure(format!("cannot start a thread: {error}")))?;
        let output = receiver.await.ok().flatten();
        if output.is_none()
            && let Err(payload) = thread.join()
        {
            panic::resume_unwind(payload);
        }
        output.ok_or_else(|| failure("a thread ended before its work did".to_owned()))
    }

    /// Waits until every thread has dropped its work, with its child processes and scratch folders.
    pub async fn wait_for_threads(&self) {
        self.threads.closed().await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::mpsc;
    use std::time::Duration;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    /// The busy work ends only after its neighbour has, so on one thread neither would.
    #[tokio::test]
    async fn work_that_never_yields_holds_up_no_socket_or_timer() {
        let limiter = RepoLimiter::new(NonZeroU8::new(2));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let ((is_busy, seems_busy), (answer, answered)) = (oneshot::channel(), mpsc::channel());
        let busy = limiter.on_thread(async move || {
            is_busy.send(()).unwrap();
            answered.recv().unwrap()
        });
        let neighbour = limiter.on_thread(async move || {
            seems_busy.await.unwrap();
            tokio::time::sleep(Duration::from_millis(1)).await;
            let byte = TcpStream::connect(address).await.unwrap().read_u8().await.unwrap();
            answer.send(byte).unwrap();
        });
        let host = async { listener.accept().await.unwrap().0.write_u8(7).await.unwrap() };
        assert_eq!(tokio::join!(busy, neighbour, host), (Ok(7), Ok(()), ()));
    }

    #[tokio::test]
    async fn work_that_is_given_up_is_dropped_and_frees_its_place() {
        let (limiter, resource) = (RepoLimiter::new(NonZeroU8::new(1)), Arc::new(()));
        let ((starts, started), in_use) = (oneshot::channel(), Arc::clone(&resource));
        let work = limiter.on_thread(async move || {
            let _in_use = in_use;
            starts.send(()).unwrap();
            pending::<()>().await;
        });
        tokio::select! {
            _ = work => unreachable!(),
            () = async {
                started.await.unwrap();
                assert_eq!(limiter.free.available_permits(), 0);
            } => {}
        }
        limiter.wait_for_threads().await;
        assert_eq!(Arc::strong_count(&resource), 1);
        assert_eq!(limiter.on_thread(async || 1).await, Ok(1));
    }
}
