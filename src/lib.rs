//! Finds noisy neighbours on Kubernetes nodes, names the cause, and keeps new pods away.
//!
//! The library is the `partywall` command's entry point, and the gRPC types in [`v1`].
#![cfg_attr(test, expect(clippy::float_cmp, reason = "tests compare figures that are exact"))]

mod agent;
mod aggregator;
mod backtest;
mod cli;
mod cluster;
mod config;
mod detect;
mod history;
mod host;
mod model;
mod rebalance;
mod rpc;
#[doc(hidden)]
pub mod unstable;
mod web;

pub use cli::main;
pub use rpc::v1;
