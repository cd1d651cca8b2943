//! Finding the aggregators without DNS, which may be what is failing.

use std::{
    collections::{BTreeMap, BTreeSet},
    future::ready,
    net::SocketAddr,
    sync::Arc,
};

use futures::{Stream, StreamExt};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::{Api, runtime::watcher};

use super::{Cluster, api::projected};

impl Cluster {
    /// The ready addresses of the port `grpc`, for a Service in our own namespace.
    pub(crate) fn watch_service(
        &self,
        name: &str,
    ) -> impl Stream<Item = BTreeSet<SocketAddr>> + use<> {
        let api = Api::default_namespaced(self.client.clone());
        let config =
            watcher::Config::default().labels(&format!("kubernetes.io/service-name={name}"));
        let updates =
            projected("the aggregator's Service", api, config, |slice| Ok(addresses(slice)));
        updates.scan(Arc::new(BTreeMap::new()), |slices, update| {
            update.apply(slices);
            ready(Some(slices.values().flatten().copied().collect()))
        })
    }
}

fn addresses(slice: &EndpointSlice) -> Option<Vec<SocketAddr>> {
    let port = slice.ports.iter().flatten().find(|port| port.name.as_deref() == Some("grpc"))?;
    let port = u16::try_from(port.port?).ok()?;
    let ready = slice
        .endpoints
        .iter()
        .filter(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false));
    Some(
        ready
            .filter_map(|it| Some(SocketAddr::new(it.addresses.first()?.parse().ok()?, port)))
            .collect(),
    )
}
