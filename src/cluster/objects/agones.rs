//! Reading the game servers and fleets of Agones.

use kube::{ResourceExt, api::DynamicObject};

use super::move_mark;
use crate::{
    cluster::api::CustomKind,
    model::marks::CAUSE_LABEL,
    rebalance::view::{ControllerKind, Fleet, GameServer, Workload},
};

pub(crate) const GROUP: &str = "agones.dev";
pub(crate) const GAME_SERVER: CustomKind =
    CustomKind { group: GROUP, version: "v1", kind: "GameServer" };
pub(crate) const GAME_SERVER_SET: CustomKind = CustomKind { kind: "GameServerSet", ..GAME_SERVER };
pub(crate) const FLEET: CustomKind = CustomKind { kind: "Fleet", ..GAME_SERVER };

pub(crate) fn game_server(object: &DynamicObject) -> GameServer {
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
            owner: format!("Fleet {namespace}/{}", fleet.unwrap_or(&set.name)).into(),
        }),
        fleet: format!("{namespace}/{}", fleet.map_or("", String::as_str)),
        is_distributed: is_distributed(object),
        has_static_port: ports.any(|port| port["portPolicy"] == "Static"),
        cause_label: object.labels().get(CAUSE_LABEL).cloned(),
    }
}

pub(crate) fn fleet(object: &DynamicObject) -> Fleet {
    Fleet { is_distributed: is_distributed(object), move_mark: move_mark(object) }
}

fn is_distributed(object: &DynamicObject) -> bool {
    object.data["spec"]["scheduling"] == "Distributed"
}
