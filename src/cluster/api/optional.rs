//! Kinds that a cluster has only while some operator is installed.

use std::{fmt::Debug, time::Duration};

use futures::{Stream, StreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use tokio::time::sleep;

use super::{
    call::call,
    watch::{paged, projected},
};
use crate::cluster::{Cluster, Update, WriteError};

const LOOK_EVERY: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CustomKind {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
}

impl CustomKind {
    pub(crate) fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group, self.version, self.kind))
    }
}

impl Cluster {
    /// Empty while the cluster has no such kind, which may come and go at any time.
    pub(crate) fn watch_optional<T: Debug>(
        &self,
        kind: CustomKind,
        project: fn(&DynamicObject) -> Option<T>,
    ) -> impl Stream<Item = Update<T>> + use<T> {
        let while_installed = move |cluster: Self| async move {
            cluster.clone().until_served(kind, true).await;
            let updates =
                projected(kind.kind, cluster.all_of(kind), paged(), move |it| Ok(project(it)));
            let gone = stream::once(async { Update::All(Vec::new()) });
            updates.take_until(cluster.until_served(kind, false)).chain(gone)
        };
        stream::repeat(self.clone()).then(while_installed).flatten()
    }

    async fn until_served(self, kind: CustomKind, wanted: bool) {
        while self.serves(kind).await.ok() != Some(wanted) {
            sleep(LOOK_EVERY).await;
        }
    }

    /// Asks in two steps, since the client logs the 404 of a group that is not there.
    pub(crate) async fn serves(&self, wanted: CustomKind) -> Result<bool, WriteError> {
        let version = format!("{}/{}", wanted.group, wanted.version);
        let groups = call(self.client.list_api_groups()).await?.groups;
        if !groups.iter().flat_map(|group| &group.versions).any(|it| it.group_version == version) {
            return Ok(false);
        }
        let kinds = call(self.client.list_api_group_resources(&version)).await?;
        Ok(kinds.resources.iter().any(|served| served.kind == wanted.kind))
    }

    pub(crate) fn all_of(&self, kind: CustomKind) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), &kind.resource())
    }
}
