//! The little of a cluster that planning needs. Whole objects would cost gigabytes.

mod catalogue;
mod cluster;
mod dedicated;
mod disruption_budget;
mod evidence;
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

pub(crate) use catalogue::{ByName, Catalogue, Fleet, Namespace, NodeClaim, Replacer, Wanted};
pub(crate) use cluster::{ApiOutage, BackendError, ClusterView, by_pool};
pub(crate) use dedicated::{DedicatedLabel, DedicatedPool};
pub(crate) use disruption_budget::{Amount, BudgetRule, BudgetStatus, DisruptionBudget};
pub(crate) use evidence::{CpuNeed, DiskHistory, Evidence, Offender};
pub(crate) use index::{ClusterIndex, WorkloadPods};
pub(crate) use labels::Labels;
pub(crate) use node::{Node, Taint, worst_first};
pub(crate) use parts::Parts;
pub(crate) use pod::{
    ContainerCpu, CpuRequest, HostPort, Owner, Pod, PodTerm, Rules, Spread, Toleration,
};
pub(crate) use resources::Resources;
pub(crate) use scope::Scope;
pub(crate) use selector::{NodeAffinity, NodeTerm, Requirement, Selector};
pub(crate) use shared::Shared;
pub(crate) use storage::{AttachLimits, Volume, VolumeClaim};
pub(crate) use workload::{
    Controller, ControllerKind, Deployment, GameServer, MoveMark, ObjectRef, TopOwner, Workload,
};
