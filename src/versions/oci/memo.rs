//! Computes each value once, however many ask for it at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The value, if it has been computed.
    pub fn peek(&self, key: &K) -> Option<V> {
        self.0.lock().get(key)?.get().cloned()
    }

    /// `compute` is boxed at once: memos nest, and each would else hold the next one's future twice.
    pub fn get(&self, key: K, compute: impl Future<Output = V>) -> impl Future<Output = V> {
        let cell = Arc::clone(self.0.lock().entry(key).or_default());
        let compute = Box::pin(compute);
        async move { cell.get_or_init(|| compute).await.clone() }
    }
}
