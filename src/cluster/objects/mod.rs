//! Kubernetes objects become the small types of a `ClusterView`. Nothing here calls the API server.

pub(crate) mod agones;
pub(crate) mod catalogue;
pub(crate) mod deployment;
pub(crate) mod node;
pub(crate) mod patch;
pub(crate) mod pod;
mod quantity;
pub(crate) mod replacers;
mod requests;
pub(crate) mod selector;
pub(crate) mod workloads;

pub(crate) use catalogue::move_mark;
pub(crate) use quantity::quantity;
pub(crate) use replacers::{NODE_CLAIM, SAVED_HASH, node_claim};
