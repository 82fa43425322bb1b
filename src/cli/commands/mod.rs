//! The commands, one file each.

pub mod adopt;
pub mod apply;
pub mod check;
pub mod demo;
pub mod explain;
pub mod folder;
pub mod reference;
pub mod report;
pub mod run;
