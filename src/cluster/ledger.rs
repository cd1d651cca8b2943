//! The ledger's ConfigMap.

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, runtime::watcher::watch_object};

use super::{
    Cluster, WriteError,
    client::{own_metadata, version_of},
    watch::retried,
};
use crate::rebalance::execute::{Ledger, Stored};

pub(super) const NAME: &str = "partywall-ledger";
const KEY: &str = "ledger.json";

impl Cluster {
    /// Never ends, and retries by itself.
    pub(crate) fn watch_ledger(&self) -> impl Stream<Item = Stored> + use<> {
        retried("the ledger", watch_object(self.config_maps(), NAME)).map(|it| read(it.as_ref()))
    }

    /// Returns the new version.
    pub(super) async fn write_ledger(
        &self,
        ledger: &Ledger,
        version: Option<u64>,
    ) -> Result<u64, WriteError> {
        let data = Some([(KEY.to_owned(), ledger.text())].into());
        let object =
            ConfigMap { metadata: own_metadata(NAME, version), data, ..ConfigMap::default() };
        Self::swap(&self.config_maps(), &object).await.map(|written| version_of(&written))
    }

    pub(super) fn config_maps(&self) -> Api<ConfigMap> {
        Api::default_namespaced(self.client.clone())
    }
}

fn read(object: Option<&ConfigMap>) -> Stored {
    let text = object.and_then(|object| object.data.as_ref()?.get(KEY));
    let ledger = text.map_or(Ok(Ledger::default()), |text| Ledger::parse(text));
    let unreadable = |error: &String| {
        tracing::error!(
            "cannot read ConfigMap {NAME}, so nothing is quarantined or moved: {error}"
        );
    };
    Stored { version: object.map(version_of), ledger: ledger.inspect_err(unreadable).ok() }
}
