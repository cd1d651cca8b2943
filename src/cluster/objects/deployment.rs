//! Reading a Deployment, for `remedies.surge`.

use kube::api::DynamicObject;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{move_mark, workloads::amount};
use crate::{
    model::marks::SURGE_ANNOTATION,
    rebalance::view::{Amount, Deployment},
};

pub(crate) const GROUP: &str = "apps";
pub(crate) const KIND: &str = "Deployment";

/// `None` for one that is being deleted.
pub(crate) fn project(object: &DynamicObject) -> Option<Deployment> {
    if object.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let generation = object.metadata.generation.unwrap_or_default();
    let count = |field: &str| status[field].as_u64().unwrap_or(0);
    // A manifest has no status, and is taken to be at rest.
    let is_unobserved = status.is_object()
        && status["observedGeneration"].as_i64().unwrap_or_default() < generation;
    let has_old_pods =
        status["observedGeneration"].is_number() && count("replicas") > count("updatedReplicas");
    let mark = &spec["template"]["metadata"]["annotations"][SURGE_ANNOTATION];
    let has_a_controller =
        object.metadata.owner_references.iter().flatten().any(|it| it.controller == Some(true));
    Some(Deployment {
        generation,
        replicas: spec["replicas"].as_u64().unwrap_or(1) as usize,
        template: digest_of(&spec["template"]),
        surge_mark: mark.as_str().map(str::to_owned),
        is_rolling_out: is_unobserved || has_old_pods,
        cannot_surge: if has_a_controller {
            Some("belongs to an operator, which would put it back")
        } else {
            cannot_surge(spec)
        },
        move_mark: move_mark(object),
    })
}

/// Of one replica. Kubernetes rounds `maxSurge` up and `maxUnavailable` down, and both default to 25%.
fn cannot_surge(spec: &Value) -> Option<&'static str> {
    let rolling = &spec["strategy"]["rollingUpdate"];
    let lets_it_go = match amount(&rolling["maxUnavailable"]) {
        Some(Amount::Pods(pods)) => pods > 0,
        Some(Amount::Percent(percent)) => percent >= 100,
        None => false,
    };
    if spec["paused"] == true {
        Some("is paused")
    } else if spec["strategy"]["type"] == "Recreate" {
        Some("has the strategy Recreate")
    } else if amount(&rolling["maxSurge"]).is_some_and(|most| most.of(1) == 0) {
        Some("has a maxSurge of 0")
    } else if lets_it_go {
        Some("has a maxUnavailable that lets its only pod go first")
    } else {
        None
    }
}

fn digest_of(template: &Value) -> String {
    let mut annotations =
        template["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove(SURGE_ANNOTATION);
    let parts = json!([template["metadata"]["labels"], annotations, template["spec"]]);
    hex::encode(&digest(&SHA256, parts.to_string().as_bytes()).as_ref()[..8])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::files::typed;

    fn read(spec: &Value) -> Deployment {
        project(&typed(&json!({ "metadata": {}, "spec": spec })).unwrap()).unwrap()
    }

    #[test]
    fn only_a_strategy_that_starts_the_new_pod_first_can_surge() {
        let rolling = |key: &str, value| json!({ "strategy": { "rollingUpdate": { key: value } } });
        for (spec, words) in [
            (json!({}), None),
            (rolling("maxSurge", json!("1%")), None),
            (rolling("maxUnavailable", json!("99%")), None),
            (rolling("maxUnavailable", json!("100%")), Some("maxUnavailable")),
            (rolling("maxUnavailable", json!(1)), Some("maxUnavailable")),
            (rolling("maxSurge", json!("0%")), Some("maxSurge")),
            (json!({ "strategy": { "type": "Recreate" } }), Some("Recreate")),
            (json!({ "paused": true }), Some("paused")),
        ] {
            let why = read(&spec).cannot_surge;
            assert_eq!(why.is_some(), words.is_some(), "{spec}");
            assert!(why.unwrap_or_default().contains(words.unwrap_or_default()), "{spec}");
        }
    }

    #[test]
    fn one_that_an_operator_owns_cannot_surge() {
        let owner = json!({ "apiVersion": "a/v1", "kind": "App", "name": "a", "uid": "u", "controller": true });
        let owned = typed(&json!({ "metadata": { "ownerReferences": [owner] }, "spec": {} }));
        assert!(project(&owned.unwrap()).unwrap().cannot_surge.unwrap().contains("operator"));
    }

    #[test]
    fn our_annotation_does_not_count_as_a_change_of_the_template_and_any_other_does() {
        let digest = |metadata| read(&json!({ "template": { "metadata": metadata } })).template;
        assert_eq!(digest(json!({})), digest(json!({ "annotations": { SURGE_ANNOTATION: "a" } })));
        assert_ne!(digest(json!({})), digest(json!({ "annotations": { "restartedAt": "now" } })));
    }
}
