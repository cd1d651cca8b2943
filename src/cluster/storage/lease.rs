//! The Lease that says which aggregator acts.

use k8s_openapi::{
    api::coordination::v1::{self as k8s, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::Api;

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{call, own_metadata, version_of},
    },
    rebalance::election::{LEASE_TERM, Lease},
};

pub(crate) const NAME: &str = "partywall-aggregator";

pub(crate) struct ReadLease(Option<k8s::Lease>);

impl ReadLease {
    pub(crate) fn lease(&self) -> Option<Lease> {
        let holder = |lease: &k8s::Lease| lease.spec.as_ref()?.holder_identity.clone();
        self.0.as_ref().map(|lease| Lease { version: version_of(lease), holder: holder(lease) })
    }
}

impl Cluster {
    pub(crate) async fn read_lease(&self) -> Result<ReadLease, WriteError> {
        call(self.leases().get_opt(NAME)).await.map(ReadLease)
    }

    /// Succeeds only while the Lease is as it was read. The times in it are for people.
    pub(crate) async fn write_lease(
        &self,
        ReadLease(read): ReadLease,
        holder: Option<&str>,
    ) -> Result<(), WriteError> {
        let metadata = own_metadata(NAME, read.as_ref().map(version_of));
        let mut spec: LeaseSpec = read.and_then(|lease| lease.spec).unwrap_or_default();
        let now = Some(MicroTime(jiff::Timestamp::now()));
        if holder.is_some() && holder != spec.holder_identity.as_deref() {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.holder_identity = holder.map(str::to_owned);
        spec.lease_duration_seconds = LEASE_TERM.as_secs().try_into().ok();
        spec.renew_time = now;
        Self::swap(&self.leases(), &k8s::Lease { metadata, spec: Some(spec) }).await.map(drop)
    }

    pub(crate) fn leases(&self) -> Api<k8s::Lease> {
        Api::default_namespaced(self.client.clone())
    }
}
