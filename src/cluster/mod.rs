//! Kubernetes objects become a `ClusterView`; marks, Events and directives go out.

mod client;
mod events;
mod node;
mod own_node;
mod patch;
mod pod;
mod quantity;
pub(crate) mod snapshot;
pub(crate) mod watch;

pub(crate) use client::{Cluster, WriteError};
pub(crate) use own_node::OwnNode;
