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
        let tag = selections.iter().find_map(|own| own.tag.clone());
        let mut digests = BTreeMap::new();
        for own in &mut selections {
            own.tag = own.tag.take().or_else(|| tag.clone());
            if let Some(digest) = &own.digest {
                digests.entry(own.tag.clone()).or_insert_with(|| digest.clone());
            }
        }
        for own in selections {
            own.digest = own.digest.take().or_else(|| digests.get(&own.tag).cloned());
        }
    }
}
