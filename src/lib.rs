//! Finds noisy neighbours on Kubernetes nodes, names the cause, and keeps new pods away.
//!
//! The library is the `partywall` command's entry point, and the gRPC types in [`v1`].
#![cfg_attr(test, expect(clippy::float_cmp, reason = "tests compare figures that are exact"))]
#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "the commands that need a Linux host are left out")
)]

#[cfg(target_os = "linux")]
mod agent;
mod aggregator;
mod backtest;
mod cli;
mod cluster;
mod config;
mod demo;
mod detect;
mod history;
mod host;
mod http_client;
mod model;
mod nomad;
mod notify;
mod present;
mod prometheus;
mod rebalance;
mod rpc;
mod state_dir;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub mod unstable;
mod web;

pub use cli::main;
pub use rpc::v1;
