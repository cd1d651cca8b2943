//! Agones, where it is installed: reading game servers and fleets, and retiring a server.

use kube::{
    Api, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, Preconditions},
};
use serde_json::json;

use super::{
    Cluster, WriteError, call::list_all, catalogue::move_mark, client::patch_params,
    eviction::answer, optional::CustomKind,
};
use crate::{
    model::marks::CAUSE_LABEL,
    rebalance::{
        command::Answer,
        view::{ControllerKind, Fleet, GameServer, Pod, Workload},
    },
};

pub(super) const GROUP: &str = "agones.dev";
pub(super) const GAME_SERVER: CustomKind =
    CustomKind { group: GROUP, version: "v1", kind: "GameServer" };
pub(super) const GAME_SERVER_SET: CustomKind = CustomKind { kind: "GameServerSet", ..GAME_SERVER };
pub(super) const FLEET: CustomKind = CustomKind { kind: "Fleet", ..GAME_SERVER };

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

pub(super) fn fleet(object: &DynamicObject) -> Fleet {
    Fleet { is_distributed: is_distributed(object), move_mark: move_mark(object) }
}

fn is_distributed(object: &DynamicObject) -> bool {
    object.data["spec"]["scheduling"] == "Distributed"
}

impl Cluster {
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
        if !self.serves(GAME_SERVER).await? {
            return Ok(Vec::new());
        }
        let name = |server: DynamicObject| Some((server.namespace()?, server.name_any()));
        list_all(&self.all_of(GAME_SERVER), ListParams::default().labels(CAUSE_LABEL), name).await
    }

    fn game_servers(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), namespace, &GAME_SERVER.resource())
    }
}
