//! Lets a process end between writes, and not within one.

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

/// For the whole process, as a signal is. The lock is fair, so no write starts while a drain waits.
static WRITES: RwLock<()> = RwLock::const_new(());

/// Held from a decision's first action to its last.
pub async fn writing() -> RwLockReadGuard<'static, ()> {
    WRITES.read().await
}

/// Waits for the writes in hand. No other starts until the result is dropped.
pub async fn wait_for_writes() -> RwLockWriteGuard<'static, ()> {
    WRITES.write().await
}
