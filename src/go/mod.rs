//! Go's behaviour, where Flux relies on it. Nothing here knows of this bot.

pub mod path_match;
pub mod regexp;
pub mod semver;
pub mod spelling;
pub mod template;
