//! A new tag must have a manifest, and must not lose a platform that matters.

use std::collections::BTreeSet;

use super::facts::Blocked;
use super::{Candidate, Gate, Gates, Passed, missing};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};

/// Of the platforms that are lost, so that their names fit into a receipt.
const MAX_NAMED: usize = 24;
const MAX_NAME: usize = 40;

impl Gates<'_> {
    /// Notes in `passed` what is lost, or that the registry will not answer. Returns the digest of
    /// `reference` if all was checked.
    pub(super) fn check_platforms(
        &self,
        bump: &Candidate<'_>,
        reference: &str,
        passed: &mut Passed,
    ) -> Result<Option<String>, Blocked> {
        let old = bump.old.iter().map(|(image, one)| (image, one.as_str()));
        let references = [(&self.bound.image, reference)].into_iter().chain(old);
        let answers =
            Blocked::all(references.map(|(image, one)| self.facts.platforms(image, one)))?;
        let failure = answers.iter().find_map(|answer| answer.as_ref().err());
        passed.unchecked = failure.map(|problem| self.unchecked(bump.tag, problem));
        let new = match answers[0] {
            Ok(Some(new)) => new,
            Ok(None) => return missing(bump.tag),
            Err(_) => return Ok(None),
        };
        let has: BTreeSet<_> = new.names.iter().map(|name| normal(name)).collect();
        let mut lost = BTreeSet::new();
        for old in answers[1..].iter().copied().flatten().flatten() {
            let had: BTreeSet<_> = old.names.iter().map(|name| normal(name)).collect();
            if !had.is_empty() && had.is_disjoint(&has) {
                return lacks(bump.tag, had.iter());
            }
            lost.extend(had.difference(&has).cloned());
        }
        self.check_loss(bump.tag, &lost)?;
        passed.lost = lost.into_iter().take(MAX_NAMED).collect();
        Ok(failure.is_none().then(|| new.digest.clone()))
    }

    pub(super) fn check_loss(&self, tag: &str, lost: &BTreeSet<String>) -> Result<(), Blocked> {
        let needed: BTreeSet<_> = self.platforms.needed().into_iter().map(normal).collect();
        if lost.is_disjoint(&needed) { Ok(()) } else { lacks(tag, lost.intersection(&needed)) }
    }

    fn unchecked(&self, tag: &str, problem: &Problem) -> Diagnostic {
        let subject = format!("the platforms of `{}:{tag}` are unchecked", self.bound.spelling);
        problem.clone().about(subject).at(Code::Unchecked, &self.bound.place)
    }
}

fn lacks<'n, T>(tag: &str, names: impl Iterator<Item = &'n String>) -> Result<T, Blocked> {
    Gate::Platforms.holds(loss(tag, names))
}

pub fn loss<'n>(tag: &str, names: impl Iterator<Item = &'n String>) -> String {
    let names = Vec::from_iter(names.take(MAX_NAMED).map(String::as_str)).join(", ");
    format!("{tag} lacks {names}, which the current image has")
}

/// One spelling for each platform, as container runtimes match them, in letters, digits and `/`.
fn normal(platform: &str) -> String {
    let platform = platform.to_ascii_lowercase();
    let (os, machine) = platform.split_once('/').unwrap_or((&platform, ""));
    let machine = match machine {
        "x86_64" | "x86-64" | "amd64/v1" => "amd64",
        "aarch64" | "arm64/v8" | "arm64/8" | "arm64/v8.0" => "arm64",
        "arm" | "armhf" | "arm/7" => "arm/v7",
        "armel" | "arm/6" => "arm/v6",
        "i386" => "386",
        other => other,
    };
    let name = format!("{os}/{machine}");
    name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '/').take(MAX_NAME).collect()
}
