//! The history's ConfigMap.

use futures::{Stream, StreamExt};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::runtime::watcher::watch_object;

use super::{
    Cluster, WriteError,
    client::{own_metadata, version_of},
    watch::retried,
};

pub(super) const NAME: &str = "partywall-history";
const KEY: &str = "history.json.gz";

#[derive(Debug)]
pub(crate) struct StoredHistory {
    pub version: u64,
    pub bytes: Vec<u8>,
}

impl Cluster {
    /// Never ends, and retries by itself. `None` while there is none.
    pub(crate) fn watch_history(&self) -> impl Stream<Item = Option<StoredHistory>> + use<> {
        let read = |object: ConfigMap| StoredHistory {
            version: version_of(&object),
            bytes: object.binary_data.and_then(|mut it| it.remove(KEY)).unwrap_or_default().0,
        };
        retried("the history", watch_object(self.config_maps(), NAME)).map(move |it| it.map(read))
    }

    /// Returns the new version.
    pub(crate) async fn write_history(
        &self,
        bytes: Vec<u8>,
        version: Option<u64>,
    ) -> Result<u64, WriteError> {
        let binary_data = Some([(KEY.to_owned(), ByteString(bytes))].into());
        let metadata = own_metadata(NAME, version);
        let object = ConfigMap { metadata, binary_data, ..ConfigMap::default() };
        Self::swap(&self.config_maps(), &object).await.map(|written| version_of(&written))
    }
}
