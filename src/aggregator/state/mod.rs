//! What the aggregator knows of the cluster: its Nodes and Pods, joined with the agents' reports.

mod latest_report;
mod node;
mod pods;
mod ring;
pub(crate) mod usage;

pub(crate) use node::{AWAY_AFTER, NodeState, SILENT_AFTER};
pub(crate) use pods::Pods;
