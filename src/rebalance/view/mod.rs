//! The little of a cluster that planning needs. Whole objects would cost gigabytes.

mod catalogue;
mod cluster;
mod dedicated;
mod disruption_budget;
mod game_server;
mod index;
mod labels;
mod node;
mod parts;
mod pod;
mod resources;
mod scope;
mod selector;
mod shared;
mod storage;
mod workload;

pub(crate) use catalogue::{ByName, Catalogue, Wanted};
pub(crate) use cluster::{ApiOutage, ClusterView, by_pool};
pub(crate) use dedicated::{DedicatedLabel, DedicatedPool};
pub(crate) use disruption_budget::{Amount, BudgetRule, BudgetStatus, DisruptionBudget};
pub(crate) use game_server::GameServer;
pub(crate) use index::{ClusterIndex, WorkloadPods};
pub(crate) use labels::Labels;
pub(crate) use node::{CpuNeed, DiskHistory, Evidence, Node, Offender, Taint, worst_first};
pub(crate) use parts::Parts;
pub(crate) use pod::{HostPort, Owner, Pod, PodTerm, Rules, Spread, Toleration};
pub(crate) use resources::Resources;
pub(crate) use scope::Scope;
pub(crate) use selector::{NodeAffinity, NodeTerm, Requirement, Selector};
pub(crate) use shared::Shared;
pub(crate) use storage::{AttachLimits, Volume, VolumeClaim};
pub(crate) use workload::{Controller, ControllerKind, Workload};
