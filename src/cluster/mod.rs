//! Kubernetes objects become a `ClusterView`; marks, directives, evictions, Events, the Lease and
//! the ledger go out.

mod admission;
mod agones;
mod annotate;
mod blob;
mod call;
mod catalogue;
mod certificate;
mod cleanup;
mod client;
mod clock;
mod commands;
mod deployment;
mod documents;
mod endpoints;
mod events;
mod eviction;
mod freeze;
mod installation;
mod inventory;
mod lease;
mod ledger;
mod listing;
pub(crate) mod manifests;
mod node;
mod optional;
mod own_node;
mod patch;
mod placeholder;
mod pod;
mod proxy;
mod quantity;
mod replacement;
mod resize;
mod review;
mod selector;
pub(crate) mod snapshot;
pub(crate) mod watch;
mod workloads;

pub(crate) use admission::Admission;
pub(crate) use annotate::{Annotation, removal_of};
pub(crate) use blob::{Blob, StoredBlob};
pub(crate) use call::{WriteCounts, WriteError};
pub(crate) use certificate::IssuedCertificate;
pub(crate) use client::{Cluster, Locator};
pub(crate) use events::Notice;
pub(crate) use installation::Replica;
pub(crate) use inventory::{Daemons, PodSurvey, Release, Right};
pub(crate) use node::{
    DEFAULT_POOL, INSTANCE_TYPE_LABELS, KARPENTER_POOL_LABEL, POOL_LABELS, ZONE_LABEL,
};
pub(crate) use own_node::OwnNode;
pub(crate) use review::{AUDIENCE, Review};

#[cfg(test)]
mod tests;
