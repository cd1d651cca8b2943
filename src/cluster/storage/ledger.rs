//! The ledger's ConfigMap.

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, runtime::watcher::watch_object};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{call, own_metadata, retried, version_of},
    },
    rebalance::ledger::{self, Stored},
};

pub(crate) const NAME: &str = "partywall-ledger";
const KEY: &str = "ledger.json";

impl Cluster {
    /// Never ends, and retries by itself.
    pub(crate) fn watch_ledger(&self) -> impl Stream<Item = Stored> + use<> {
        retried("the ledger", watch_object(self.config_maps(), NAME)).map(|it| read(it.as_ref()))
    }

    pub(crate) async fn read_ledger(&self) -> anyhow::Result<Stored> {
        Ok(read(call(self.config_maps().get_opt(NAME)).await?.as_ref()))
    }

    /// Returns the new version.
    pub(crate) async fn write_ledger(
        &self,
        text: &str,
        version: Option<u64>,
    ) -> Result<u64, WriteError> {
        let data = Some([(KEY.to_owned(), text.to_owned())].into());
        let object =
            ConfigMap { metadata: own_metadata(NAME, version), data, ..ConfigMap::default() };
        Self::swap(&self.config_maps(), &object).await.map(|written| version_of(&written))
    }

    pub(crate) fn config_maps(&self) -> Api<ConfigMap> {
        Api::default_namespaced(self.client.clone())
    }
}

fn read(object: Option<&ConfigMap>) -> Stored {
    let Some(object) = object else { return Stored::Missing };
    let ledger = match object.data.as_ref().and_then(|data| data.get(KEY)) {
        Some(text) => ledger::parse(text),
        None => Err(format!("it has no key {KEY}")),
    };
    if let Err(error) = &ledger {
        tracing::error!(
            "cannot read ConfigMap {NAME}, so nothing is quarantined or moved: {error}"
        );
    }
    Stored::Present { version: version_of(object), ledger }
}
