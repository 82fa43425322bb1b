//! Settles the references that have their tag in one value: it stays if any of them must.

use std::collections::{BTreeMap, BTreeSet};

use super::Reference;
use crate::domain::policy::Parts;
use crate::domain::types::collections::{grouped, narrow};

/// In file order, with each reading of a value once.
pub fn settled(found: Vec<Reference>) -> Vec<Reference> {
    let uses = |reference: &Reference| {
        let others = reference.other_values.clone().into_iter();
        Vec::from_iter(others.map(|id| (id, reference.shown.clone())))
    };
    let parts: BTreeMap<_, _> = found.iter().flat_map(uses).collect();
    let digests = shared_digests(&found);
    let mut all = Vec::new();
    for ((location, offset), mut sharers) in
        grouped(found, |own| (own.location.clone(), own.offset))
    {
        narrow(&mut sharers, |own| !own.is_provisional);
        // Of two readings of one image, an objection wins.
        sharers.sort_by_key(|own| (own.shown.clone(), own.followable.is_ok()));
        sharers.dedup_by(|later, first| later.shown == first.shown);
        let id = offset.map(|offset| (location.file, offset));
        let stays = sharers.iter().find(|own| own.followable.is_err()).map(|own| &own.shown);
        let stays = stays
            .map(|other| format!("`{other}` has its version from the same value, and must stay"));
        let is_part = id.as_ref().and_then(|id| parts.get(id));
        let is_part = is_part.map(|other| format!("its value is also a part of `{other}`"));
        let has_shared_digest =
            sharers.iter().flat_map(digest_value).any(|id| digests.contains(&id));
        let digest =
            has_shared_digest.then(|| "it shares its digest with another image or tag".to_owned());
        let reason = stays.or(is_part).or(digest).filter(|_| id.is_some());
        all.extend(sharers.into_iter().map(|own| match own.followable {
            Ok(_) => own.unless(reason.as_deref()),
            Err(_) => own,
        }));
    }
    all
}

fn digest_value(reference: &Reference) -> Option<(String, usize)> {
    let mut values = reference.followable.as_ref().ok()?.values.iter();
    Some(values.find(|own| Parts::of(own.part, own.value.span.text()).digest.is_some())?.value.id())
}

/// The values that hold a digest for more than one image or tag.
fn shared_digests(found: &[Reference]) -> BTreeSet<(String, usize)> {
    let pinned = found.iter().filter(|own| !own.is_provisional);
    let pinned = pinned.filter_map(|own| Some((digest_value(own)?, own.followable.as_ref().ok()?)));
    let mut users = grouped(pinned, |(id, _)| id.clone());
    users.retain(|_, all| {
        all.windows(2)
            .any(|pair| (&pair[0].1.image, &pair[0].1.tag) != (&pair[1].1.image, &pair[1].1.tag))
    });
    users.into_keys().collect()
}
