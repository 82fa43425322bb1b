//! How the bot talks to registries.

mod faults;
mod logins;
mod quirks;
mod reach;
pub mod requests;
