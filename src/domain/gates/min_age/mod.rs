//! `minimumAge`.

use super::facts::{Age, Blocked};
use super::{Gate, Gates, missing, shown};

impl Gates<'_> {
    /// Says by which time a candidate is old enough.
    pub fn check_age(&self, tag: &str, digest: Option<&str>) -> Result<Option<String>, Blocked> {
        let Some(minimum) = self.minimum_age else { return Ok(None) };
        let (verb, time) = match self.facts.age(&self.bound.image, tag, digest)? {
            Ok(Age::Pushed(time)) => ("push", *time),
            Ok(Age::Built(time)) => ("build", *time),
            Ok(Age::Gone) => return missing(tag),
            Ok(Age::Unknown(why)) => {
                return Gate::UnknownAge.holds(format!(
                    "the age of {tag} is unknown, and `minimumAge` is {minimum}: the registry \
                     gives no push time, and {why}"
                ));
            }
            Err(problem) => return Err(self.unsure(tag, problem)),
        };
        let basis = format!("by its {verb} time, {}", shown(time));
        let due = time.saturating_add(minimum.length).unwrap_or(jiff::Timestamp::MAX);
        if due > self.facts.now {
            return Gate::Age.holds(format!(
                "{tag} is younger than `minimumAge` ({minimum}) until {}, {basis}",
                shown(due)
            ));
        }
        Ok(Some(format!("{tag} is older than `minimumAge` ({minimum}) {basis}")))
    }
}
