//! Asking for a node to be replaced, and taking that back: on Karpenter's `NodeClaim`, or by a condition.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, Patch},
};
use serde_json::{Value, json};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{UNFINISHED, answer, call, guarded, list_all, patch_params, unconfirmed, version_of},
        objects::{NODE_CLAIM, SAVED_HASH, node_claim},
    },
    model::marks::REPLACEMENT_CONDITION,
    rebalance::{Answer, NodeRef, ReplacementRequest},
};

/// Karpenter takes a `NodeClaim` for drifted when this differs from its `NodePool`'s.
const HASH: &str = "karpenter.sh/nodepool-hash";
const OUR_HASH: &str = "partywall";

impl Cluster {
    pub(crate) async fn request_replacement(
        &self,
        request: &ReplacementRequest,
    ) -> Result<Answer, WriteError> {
        match self.is_as_it_was_seen(request).await {
            Ok(true) => {}
            Ok(false) => return Ok(Answer::Outdated),
            Err(error) => return Ok(unconfirmed("The node and its pods", error)),
        }
        if let Some(claim) = &request.node_claim {
            return self.set_drift(claim, true).await;
        }
        let now = format!("{:.0}", jiff::Timestamp::now());
        let condition = json!({
            "type": REPLACEMENT_CONDITION, "status": "True", "reason": "HostStaysBad",
            "message": request.message, "lastHeartbeatTime": now, "lastTransitionTime": now,
        });
        self.patch_condition(&request.node, &condition).await
    }

    pub(crate) async fn withdraw_replacement(
        &self,
        node: &NodeRef,
        node_claim: Option<&str>,
    ) -> Result<Answer, WriteError> {
        if let Some(claim) = node_claim {
            return self.set_drift(claim, false).await;
        }
        self.patch_condition(node, &json!({ "type": REPLACEMENT_CONDITION, "$patch": "delete" }))
            .await
    }

    /// The names of those that carry a request.
    pub(crate) async fn requested_node_claims(&self) -> Result<Vec<String>, WriteError> {
        if !self.serves(NODE_CLAIM).await? {
            return Ok(Vec::new());
        }
        let requested = |it: DynamicObject| node_claim(&it).is_requested.then(|| it.name_any());
        list_all(&self.all_of(NODE_CLAIM), ListParams::default(), requested).await
    }

    async fn is_as_it_was_seen(&self, request: &ReplacementRequest) -> Result<bool, WriteError> {
        let (nodes, pods) = (self.nodes(), Api::<Pod>::all(self.client.clone()));
        let name = &request.node.name;
        let on_it = ListParams::default().fields(&format!("spec.nodeName={name},{UNFINISHED}"));
        let (node, pods) =
            tokio::try_join!(call(nodes.get_metadata(name)), call(pods.list_metadata(&on_it)))?;
        let mut uids = pods.iter().filter_map(ResourceExt::uid);
        Ok(version_of(&node) == request.node.version && uids.all(|uid| request.pods.contains(&uid)))
    }

    async fn patch_condition(&self, node: &NodeRef, entry: &Value) -> Result<Answer, WriteError> {
        let patch = guarded(json!({ "status": { "conditions": [entry] } }), node.version);
        answer(self.nodes().patch_status(&node.name, &patch_params(), &Patch::Strategic(patch)))
            .await
    }

    pub(crate) async fn set_drift(
        &self,
        name: &str,
        is_wanted: bool,
    ) -> Result<Answer, WriteError> {
        let claims = self.all_of(NODE_CLAIM);
        let Some(live) = call(claims.get_opt(name)).await? else { return Ok(Answer::Outdated) };
        let [hash, saved] = [HASH, SAVED_HASH].map(|key| live.annotations().get(key));
        let annotations = match (is_wanted, saved) {
            (true, None) => json!({ HASH: OUR_HASH, SAVED_HASH: hash.map_or("", String::as_str) }),
            (false, Some(saved)) if hash.is_some_and(|hash| hash == OUR_HASH) => {
                json!({ HASH: Some(saved).filter(|saved| !saved.is_empty()), SAVED_HASH: null })
            }
            // Karpenter has written a new one since.
            (false, Some(_)) => json!({ SAVED_HASH: null }),
            (true, Some(_)) | (false, None) => return Ok(Answer::Outdated),
        };
        let patch =
            guarded(json!({ "metadata": { "annotations": annotations } }), version_of(&live));
        answer(claims.patch(name, &patch_params(), &Patch::Merge(patch))).await
    }
}
