//! Synthetic hosts, from their files to their findings.

mod network;
mod pods;
mod scene;
