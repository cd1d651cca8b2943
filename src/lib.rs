//! Finds noisy neighbours on Kubernetes nodes, names the cause, and keeps new pods away.
//!
//! The library is the `partywall` command's entry point.

mod cli;
mod config;
mod detect;
mod host;
mod model;

pub use cli::main;
