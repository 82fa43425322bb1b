//! Go's `text/template` with sprig's functions, over any [`Value`].
//!
//! gotmpl parses; the rest is here, because Flux's data has methods and maps with struct keys.
//! Nothing in this module does I/O, and [`budget`] bounds every run.

mod budget;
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
mod value;

pub use fault::{TemplateErrorKind, TemplateFault};
pub use operator::{normalized, pieces as operator_pieces};
pub use syntax::Template;
pub use value::{Members, Struct, Value};
#[cfg(test)]
pub use {budget::MAX_OUTPUT, functions::names as function_names};
