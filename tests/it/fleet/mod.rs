//! What an operator of many repositories sets and sees.

mod audit;
mod control;
mod deployment;
mod notify;
mod pruning;
mod sweep;
