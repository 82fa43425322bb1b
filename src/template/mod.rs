//! Go's `text/template` with sprig's functions, over the data that Flux gives a commit message.
//!
//! gotmpl parses; the rest is here, because Flux's data has methods and maps with struct keys.
//! Nothing in this module does I/O, and [`budget`] bounds every run.

mod budget;
mod data;
mod eval;
mod fault;
mod functions;
mod json;
mod numbers;
mod operator;
mod printer;
mod printf;
mod quoting;
mod scan;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

pub use data::{Data, Edit, Image};
pub use fault::{Fault, Kind};
pub use operator::pieces as operator_pieces;
pub use syntax::Template;
