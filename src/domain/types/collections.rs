//! Narrowing and grouping of lists.

use std::collections::BTreeMap;

/// Keeps the items that pass the test, unless none does.
pub fn narrow<T>(items: &mut Vec<T>, test: impl Fn(&T) -> bool) -> bool {
    let any = items.iter().any(&test);
    items.retain(|item| !any || test(item));
    any
}

/// Sorts items into groups, keeping their order within each.
pub fn grouped<K: Ord, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
