//! Kubernetes objects become a `ClusterView`; marks, directives, evictions, Events, the Lease and
//! the ledger go out.

mod actions;
mod api;
mod endpoints;
mod files;
mod objects;
mod storage;
mod survey;
mod watches;

pub(crate) use actions::{Annotation, Event, OwnNode, Placeholders, removal_of};
pub(crate) use api::{
    AUDIENCE, Cluster, Locator, Permission, Review, Update, WriteCounts, WriteError,
};
pub(crate) use files::{manifests, snapshot};
pub(crate) use objects::node::{
    DEFAULT_POOL, INSTANCE_TYPE_LABELS, KARPENTER_POOL_LABEL, POOL_LABELS, ZONE_LABEL,
};
pub(crate) use storage::{Blob, IssuedCertificate, StoredBlob};
pub(crate) use survey::{Admission, Daemons, PodSurvey, Release, Replica, Right};

#[cfg(test)]
mod tests;
