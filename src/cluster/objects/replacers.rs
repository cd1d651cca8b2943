//! Reading what can replace a node: Karpenter's `NodeClaim`s, and medik8s's health checks.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::Value;

use super::selector;
use crate::{
    cluster::{api::CustomKind, files::typed},
    model::marks::REPLACEMENT_CONDITION,
    rebalance::view::{NodeClaim, Selector},
};

pub(crate) const NODE_CLAIM: CustomKind =
    CustomKind { group: "karpenter.sh", version: "v1", kind: "NodeClaim" };

pub(crate) const HEALTH_CHECK: CustomKind =
    CustomKind { group: "remediation.medik8s.io", version: "v1alpha1", kind: "NodeHealthCheck" };

/// The real one. It is kept on the object, so that a request can be withdrawn without the ledger.
pub(crate) const SAVED_HASH: &str = "partywall.io/nodepool-hash";

pub(crate) fn node_claim(object: &DynamicObject) -> NodeClaim {
    let conditions = || object.data["status"]["conditions"].as_array().into_iter().flatten();
    let is_true = |kind: &str| conditions().any(|it| it["type"] == kind && it["status"] == "True");
    NodeClaim {
        is_requested: object.annotations().contains_key(SAVED_HASH),
        is_drifted: is_true("Drifted"),
        is_disrupted: is_true("DisruptionReason") || object.metadata.deletion_timestamp.is_some(),
    }
}

/// The nodes that it watches. `None` unless it heeds our condition.
pub(crate) fn health_check(object: &DynamicObject) -> Option<Selector> {
    let spec = &object.data["spec"];
    let is_ours = |it: &&Value| it["type"] == REPLACEMENT_CONDITION && it["status"] == "True";
    spec["unhealthyConditions"].as_array()?.iter().find(is_ours)?;
    selector::of_labels(
        &typed::<Option<LabelSelector>>(&spec["selector"]).ok()?.unwrap_or_default(),
    )
}
