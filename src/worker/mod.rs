//! Passes over repositories: one for `run`, and one after another for `serve`.

mod checkout;
mod discovery;
mod lenders;
mod lookup;
mod pass;
mod promotion;
mod repository;
mod serve;
mod shard;
mod turns;

pub use checkout::{Extras, Snapshot};
pub use discovery::discover;
pub use lookup::{list, make_plan};
pub use pass::Pass;
pub use promotion::Origin;
pub use serve::Serve;
pub use shard::Shard;
pub use turns::Turns;
