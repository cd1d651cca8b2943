//! Synthetic hosts, from their files to their findings.

mod pods;
mod scene;
