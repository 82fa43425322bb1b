//! How the bot talks to registries.

mod fallbacks;
mod faults;
mod logins;
mod projects;
mod pulls;
mod quirks;
mod reach;
pub mod requests;
mod self_signed;
mod socks;
mod throttling;
