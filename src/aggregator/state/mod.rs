//! What the aggregator knows of the cluster: its Nodes and Pods, joined with the agents' reports.

mod cluster;
mod node;
mod peers;
mod pods;
mod pools;
mod ring;

pub(crate) use cluster::ClusterState;
pub(crate) use node::{AWAY_AFTER, NodeState, SILENT_AFTER};
pub(crate) use pods::Pods;
pub(crate) use pools::{count_cpu_models, count_usage, summarise_pools};
