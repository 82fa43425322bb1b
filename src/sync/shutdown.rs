//! Lets a process end between writes, and not within one.

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

/// This lock is for the whole process, as a signal is. It is fair, so no write starts while a shutdown waits.
static WRITES: RwLock<()> = RwLock::const_new(());

/// Gives a guard that is held from a decision's first action to its last.
pub async fn writing() -> RwLockReadGuard<'static, ()> {
    WRITES.read().await
}

/// Waits for the writes in hand. No other starts until the result is dropped.
pub async fn wait_for_writes() -> RwLockWriteGuard<'static, ()> {
    WRITES.write().await
}
