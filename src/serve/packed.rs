//! A repository's targets as the server keeps them. Unpacked, they would be half of its memory.

use std::collections::BTreeSet;

use super::page::brief;
use crate::domain::report::{ReportedState, TargetReport};

pub struct PackedTargets {
    /// Their JSON, compressed.
    bytes: Box<[u8]>,
    /// In the order of [`ReportedState::ALL`].
    counts: [usize; 4],
    /// Each image and its version, for searches. A NUL follows each of the two.
    versions: Box<str>,
}

impl PackedTargets {
    pub fn of(targets: &[TargetReport]) -> Self {
        let json = serde_json::to_vec(targets).unwrap_or_default();
        let version = |target: &TargetReport| {
            let parts =
                [target.image.as_ref().unwrap_or(&target.policy), &brief(target, &target.value)];
            parts.map(|part| part.replace('\0', "") + "\0").concat()
        };
        Self {
            bytes: snap::raw::Encoder::new().compress_vec(&json).unwrap_or_default()[..].into(),
            counts: ReportedState::ALL
                .map(|state| targets.iter().filter(|own| own.state == state).count()),
            versions: String::from_iter(BTreeSet::from_iter(targets.iter().map(version)))[..]
                .into(),
        }
    }

    pub fn unpack(&self) -> Vec<TargetReport> {
        let json = snap::raw::Decoder::new().decompress_vec(&self.bytes).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    pub fn count(&self, state: ReportedState) -> usize {
        self.counts[state as usize]
    }

    pub fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = self.versions.split_terminator('\0');
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }
}
