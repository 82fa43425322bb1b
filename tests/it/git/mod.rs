//! The work with git, below every forge.

mod faults;
mod keys;
mod plain_git;
