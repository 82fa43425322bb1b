//! The commands, their settings and what they print.

mod adoption;
mod adoption_doubts;
mod check;
mod container;
mod examples;
mod explain;
mod findings;
mod messages;
mod output;
mod reference;
mod settings;
mod typed_settings;
mod whole_output;
