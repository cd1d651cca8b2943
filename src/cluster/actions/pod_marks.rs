//! The condition and the annotation of a hurt pod. A pod's status takes both in one call.

use k8s_openapi::api::core::v1 as k8s;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch},
};
use serde_json::{Value, json};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{UNFINISHED, call, key_of, list_all, patch_params},
    },
    model::PodMark,
    rebalance::view::Pod,
};

impl Cluster {
    pub(crate) async fn mark_pod(&self, pod: &Pod, mark: &PodMark) -> Result<(), WriteError> {
        let (reason, message) = mark.explanation();
        let status = if mark.hurt { "True" } else { "False" };
        let mut condition = json!({ "status": status, "reason": reason, "message": message });
        if mark.hurt != pod.has_the_breach_condition {
            condition["lastTransitionTime"] = json!(mark.updated);
        }
        self.patch_marks(&pod.full_name(), &pod.uid, Some(mark.annotation()), condition).await
    }

    /// Returns each as `pod/NAMESPACE/NAME`. A pod that has ended keeps its marks, and without the
    /// right to list pods, none was marked.
    pub(crate) async fn clean_pods(&self, dry_run: bool) -> Result<Vec<String>, WriteError> {
        let marked = |pod: k8s::Pod| {
            pod.annotations().get(PodMark::ANNOTATION)?;
            Some((key_of(&pod), pod.uid()?))
        };
        let all = Api::all(self.client.clone());
        let pods = match list_all(&all, ListParams::default().fields(UNFINISHED), marked).await {
            Err(error) if error.is_forbidden() => Vec::new(),
            listed => listed?,
        };
        for (pod, uid) in pods.iter().filter(|_| !dry_run) {
            self.patch_marks(pod, uid, None, json!({ "$patch": "delete" })).await?;
        }
        Ok(pods.iter().map(|(pod, _)| format!("pod/{pod}")).collect())
    }

    /// A pod that has gone needs no marks.
    async fn patch_marks(
        &self,
        pod: &str,
        uid: &str,
        annotation: Option<String>,
        mut condition: Value,
    ) -> Result<(), WriteError> {
        condition["type"] = PodMark::CONDITION.into();
        // A UID cannot be changed, so this is refused for another pod of the same name.
        let patch = Patch::Strategic(json!({
            "metadata": { "uid": uid, "annotations": { PodMark::ANNOTATION: annotation } },
            "status": { "conditions": [condition] },
        }));
        let (namespace, name) = pod.split_once('/').unwrap_or_default();
        let pods = Api::<k8s::Pod>::namespaced(self.client.clone(), namespace);
        call(async {
            match pods.patch_status(name, &patch_params(), &patch).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                result => result.map(drop),
            }
        })
        .await
    }
}
