//! The `ConfigMap`s that each hold one compressed file: the history, the exposures, and the record of notices.

use futures::{Stream, StreamExt};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::runtime::watcher::watch_object;

use crate::cluster::{
    Cluster, WriteError,
    api::{own_metadata, retried, version_of},
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Blob {
    pub name: &'static str,
    key: &'static str,
}

#[derive(Debug)]
pub(crate) struct StoredBlob {
    pub version: u64,
    pub bytes: Vec<u8>,
}

impl Blob {
    pub(crate) const HISTORY: Self = Self { name: "partywall-history", key: "history.json.gz" };
    pub(crate) const EXPOSURES: Self =
        Self { name: "partywall-exposures", key: "exposures.json.gz" };
    pub(crate) const NOTICES: Self = Self { name: "partywall-notices", key: "notices.json.gz" };
}

impl Cluster {
    /// Never ends, and retries by itself. `None` while there is none.
    pub(crate) fn watch_blob(&self, blob: Blob) -> impl Stream<Item = Option<StoredBlob>> + use<> {
        let read = move |object: ConfigMap| StoredBlob {
            version: version_of(&object),
            bytes: object.binary_data.and_then(|mut it| it.remove(blob.key)).unwrap_or_default().0,
        };
        retried(blob.name, watch_object(self.config_maps(), blob.name)).map(move |it| it.map(read))
    }

    /// Returns the new version.
    pub(crate) async fn write_blob(
        &self,
        blob: Blob,
        bytes: Vec<u8>,
        version: Option<u64>,
    ) -> Result<u64, WriteError> {
        let binary_data = Some([(blob.key.to_owned(), ByteString(bytes))].into());
        let metadata = own_metadata(blob.name, version);
        let object = ConfigMap { metadata, binary_data, ..ConfigMap::default() };
        Self::swap(&self.config_maps(), &object).await.map(|written| version_of(&written))
    }
}
