//! What a policy selects for a value.

use std::collections::BTreeMap;

/// What a policy selects, of which a value may hold only a part.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Selection {
    pub fn new(tag: Option<&str>, digest: Option<&str>) -> Self {
        Self { tag: tag.map(str::to_owned), digest: digest.map(str::to_owned) }
    }

    /// Fills in what each lacks from the others, which are those of the same policy.
    pub fn share<'a>(selections: impl IntoIterator<Item = &'a mut Self>) {
        let mut selections: Vec<_> = selections.into_iter().collect();
        let tag = selections.iter().find_map(|selection| selection.tag.clone());
        let mut digests = BTreeMap::new();
        for selection in &mut selections {
            selection.tag = selection.tag.take().or_else(|| tag.clone());
            if let Some(digest) = &selection.digest {
                digests.entry(selection.tag.clone()).or_insert_with(|| digest.clone());
            }
        }
        for selection in selections {
            selection.digest =
                selection.digest.take().or_else(|| digests.get(&selection.tag).cloned());
        }
    }
}
