//! Agones, where it is installed: reading game servers and fleets, and retiring a server.

use std::{fmt::Debug, time::Duration};

use futures::{Stream, StreamExt, stream};
use kube::{
    Api, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch,
        Preconditions,
    },
};
use serde_json::json;
use tokio::time::sleep;

use super::{
    Cluster, WriteError,
    call::{call, list_all},
    client::patch_params,
    eviction::answer,
    watch::{Update, paged, projected},
};
use crate::{
    model::marks::CAUSE_LABEL,
    rebalance::{
        command::Answer,
        view::{ControllerKind, GameServer, Pod, Workload},
    },
};

pub(super) const GROUP: &str = "agones.dev";
const LOOK_EVERY: Duration = Duration::from_secs(15);

pub(super) fn resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", kind))
}

pub(super) fn game_server(object: &DynamicObject) -> GameServer {
    let (spec, namespace) =
        (&object.data["spec"], object.namespace().unwrap_or("default".to_owned()));
    let fleet = object.labels().get("agones.dev/fleet");
    let set = (object.owner_references().iter())
        .find(|owner| owner.controller == Some(true) && owner.kind == "GameServerSet");
    let state = object.data["status"]["state"].as_str().unwrap_or("starting");
    let is_deleted = object.metadata.deletion_timestamp.is_some();
    let mut ports = spec["ports"].as_array().into_iter().flatten();
    GameServer {
        uid: object.uid().unwrap_or_default(),
        version: object.resource_version().unwrap_or_default(),
        state: if is_deleted { "Shutdown" } else { state }.to_owned(),
        set: set.map(|set| Workload {
            kind: ControllerKind::GameServerSet,
            name: format!("{namespace}/{}", set.name),
            uid: set.uid.clone(),
            owner: format!("Fleet {namespace}/{}", fleet.unwrap_or(&set.name)),
        }),
        fleet: format!("{namespace}/{}", fleet.map_or("", String::as_str)),
        is_distributed: is_distributed(object),
        has_static_port: ports.any(|port| port["portPolicy"] == "Static"),
        cause_label: object.labels().get(CAUSE_LABEL).cloned(),
    }
}

pub(super) fn is_distributed(object: &DynamicObject) -> bool {
    object.data["spec"]["scheduling"] == "Distributed"
}

impl Cluster {
    /// Empty while the cluster has no such kind. Agones may come and go at any time.
    pub(super) fn watch_agones<T: Debug>(
        &self,
        kind: &'static str,
        project: fn(&DynamicObject) -> Option<T>,
    ) -> impl Stream<Item = Update<T>> + use<T> {
        let while_installed = move |cluster: Self| async move {
            cluster.clone().until_served(kind, true).await;
            let api = Api::all_with(cluster.client.clone(), &resource(kind));
            let updates = projected(kind, api, paged(), move |it| Ok(project(it)));
            let gone = stream::once(async { Update::All(Vec::new()) });
            updates.take_until(cluster.until_served(kind, false)).chain(gone)
        };
        stream::repeat(self.clone()).then(while_installed).flatten()
    }

    async fn until_served(self, kind: &str, wanted: bool) {
        while self.serves(kind).await.ok() != Some(wanted) {
            sleep(LOOK_EVERY).await;
        }
    }

    /// Asks in two steps, since the client logs the 404 of a group that is not there.
    pub(super) async fn serves(&self, kind: &str) -> Result<bool, WriteError> {
        let groups = call(self.client.list_api_groups()).await?.groups;
        if !groups.iter().any(|group| group.name == GROUP) {
            return Ok(false);
        }
        let kinds = call(self.client.list_api_group_resources(&format!("{GROUP}/v1"))).await?;
        Ok(kinds.resources.iter().any(|served| served.kind == kind))
    }

    /// An allocation changes the version too, so only one of the two can succeed.
    pub(super) async fn retire(
        &self,
        pod: &Pod,
        server: &GameServer,
    ) -> Result<Answer, WriteError> {
        let (uid, resource_version) = (Some(server.uid.clone()), Some(server.version.clone()));
        let params =
            DeleteParams::background().preconditions(Preconditions { uid, resource_version });
        answer(self.game_servers(&pod.namespace).delete(&pod.name, &params)).await
    }

    /// `None` takes the label off. With no guard, since it must not lose a race with an allocation.
    pub(super) async fn label_game_server(
        &self,
        namespace: &str,
        name: &str,
        cause: Option<&str>,
    ) -> Result<Answer, WriteError> {
        let patch = Patch::Merge(json!({ "metadata": { "labels": { CAUSE_LABEL: cause } } }));
        answer(self.game_servers(namespace).patch(name, &patch_params(), &patch)).await
    }

    /// As namespaces and names.
    pub(super) async fn labelled_game_servers(&self) -> Result<Vec<(String, String)>, WriteError> {
        if !self.serves("GameServer").await? {
            return Ok(Vec::new());
        }
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &resource("GameServer"));
        let name = |server: DynamicObject| Some((server.namespace()?, server.name_any()));
        list_all(&api, ListParams::default().labels(CAUSE_LABEL), name).await
    }

    fn game_servers(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), namespace, &resource("GameServer"))
    }
}
