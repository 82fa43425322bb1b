//! What differs in how two images run, by their configs.

use crate::domain::types::registry::{ImageDetails, RuntimeConfig};

/// `sha256:` and twelve digits.
const SHORT_DIGEST: usize = 19;

/// The old and the new image. All its text comes from their publisher.
pub struct RuntimeChange {
    pub configs: [RuntimeConfig; 2],
    /// The base image's name and the start of its digest, as far as the labels give them.
    pub bases: [String; 2],
}

impl RuntimeChange {
    /// `None` unless both are container images.
    pub fn between(ends: [&ImageDetails; 2]) -> Option<Self> {
        let base = |image: &ImageDetails| {
            let digest =
                image.label("base.digest").map(|all| all.get(..SHORT_DIGEST).unwrap_or(all));
            Vec::from_iter(image.label("base.name").into_iter().chain(digest)).join("@")
        };
        Some(Self {
            configs: [ends[0].runtime.clone()?, ends[1].runtime.clone()?],
            bases: ends.map(base),
        })
    }

    pub fn becomes_root(&self) -> bool {
        let [old, new] = &self.configs;
        !is_root(&old.user) && is_root(&new.user)
    }
}

/// `USER[:GROUP]`, by name or number. With no user, a container runs as root.
pub fn is_root(user: &str) -> bool {
    let name = user.split(':').next().unwrap_or_default().trim();
    ["", "root"].contains(&name) || name.parse::<i64>() == Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_has_many_spellings() {
        assert!(
            ["", "root", "0", "000", "+0", "0:1000", "root:app", ":app"].into_iter().all(is_root)
        );
        assert!(!["app", "1000:0", "app:root", "rootless", "10"].into_iter().any(is_root));
    }
}
