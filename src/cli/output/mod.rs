//! The forms in which reports are printed.

pub mod csv;
pub mod github_actions;
pub mod sarif;
pub mod text;
