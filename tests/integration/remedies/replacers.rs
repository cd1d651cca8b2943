//! Stand-ins for what replaces machines. None of the real ones has been run here.

use serde_json::{Value, json};

use crate::support::{
    api::Api,
    cluster::{Cluster, node},
    repeating::Repeating,
    text,
};

pub(super) const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
pub(super) const HASH: &str = "karpenter.sh/nodepool-hash";
pub(super) const REAL_HASH: &str = "12345";

/// As Cluster API, medik8s and Gardener do, whatever the condition's reason. The test brings the successor.
pub(super) fn heed_the_condition(api: &Api) -> Repeating {
    api.play_a_controller(|api| {
        let is_unhealthy = |node: &&Value| {
            let mut conditions = node["status"]["conditions"].as_array().unwrap().iter();
            conditions.any(|it| it["type"] == "ReplacementRequested" && it["status"] != "False")
        };
        for node in api.list("/api/v1/nodes").iter().filter(is_unhealthy) {
            if node["spec"]["unschedulable"] == true {
                api.delete_all([node], 0);
            } else {
                api.patch(node, "", &json!({ "spec": { "unschedulable": true } }));
            }
        }
    })
}

/// A Node with the `NodeClaim` that owns it.
pub(super) fn launch(cluster: &Cluster, name: &str) {
    let metadata = json!({ "name": format!("claim-{name}"), "annotations": { HASH: REAL_HASH } });
    let claim = json!({ "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "spec": {} });
    let claim = cluster.api.create(&claim);
    let mut node = node(name);
    node["metadata"]["labels"]["karpenter.sh/nodepool"] = "games".into();
    node["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": claim["metadata"]["name"], "uid": claim["metadata"]["uid"],
    }]);
    cluster.api.create(&node);
}

/// Karpenter's drift. It leaves a Node with `do-not-disrupt`, and launches nothing for an empty one.
pub(super) fn heed_drift(api: &Api) -> Repeating {
    api.play_a_controller(|api| {
        let nodes = api.list("/api/v1/nodes");
        for claim in api.list(CLAIMS) {
            let name = text(&claim["metadata"]["name"]).replace("claim-", "");
            let node = nodes.iter().find(|node| node["metadata"]["name"] == name);
            let is_kept = node.is_none_or(|it| {
                it["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
            });
            let had = claim["status"]["conditions"].as_array().map_or(0, Vec::len);
            let has = match (had, claim["metadata"]["annotations"][HASH] != REAL_HASH) {
                (2, _) => {
                    api.delete_all(node.into_iter().chain([&claim]), 0);
                    continue;
                }
                (_, false) => 0,
                (1, true) if !is_kept => 2,
                (_, true) => 1,
            };
            let conditions =
                ["Drifted", "DisruptionReason"].map(|it| json!({ "type": it, "status": "True" }));
            api.patch(&claim, "", &json!({ "status": { "conditions": conditions[..has] } }));
        }
    })
}
