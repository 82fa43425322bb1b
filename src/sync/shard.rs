//! Splits repositories among processes that do not talk to each other.

use std::str::FromStr;

use crate::config::RepoConfig;
use crate::domain::types::text::fingerprint;

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
        let (index, count) = numbers
            .filter(|(i, n)| i < n)
            .ok_or("expected I/N with I from 0 to N-1, such as 0/3")?;
        Ok(Self { index, count })
    }
}

impl Shard {
    /// Depends on the repository's host and path alone, not on what else is configured.
    pub fn holds(self, repository: &RepoConfig) -> bool {
        let hash = u64::from_str_radix(&fingerprint([&repository.key], 16), 16).unwrap_or_default();
        hash % self.count == self.index
    }
}
