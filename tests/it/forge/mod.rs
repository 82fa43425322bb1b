//! How the bot talks to forges. `life_cycle` has the stories that every forge shares.

mod costs;
mod credentials;
mod discovery;
mod faults;
mod github_app;
mod lag;
mod listings;
mod messages;
mod particulars;
mod rate_limits;
mod real_clients;
mod refusals;
