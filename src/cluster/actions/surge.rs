//! Changes our annotation on a Deployment's template, which begins or undoes a rollout.

use kube::{
    Api,
    api::{DynamicObject, Patch},
};
use serde_json::json;

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{answer, call, guarded, patch_params, unconfirmed, version_of},
        objects::{
            deployment::{GROUP, KIND, project},
            workloads,
        },
    },
    model::marks::SURGE_ANNOTATION,
    rebalance::{Answer, TemplateEdit},
};

impl Cluster {
    /// The Deployment is read afresh, since a cache may lag behind someone's change to it.
    pub(crate) async fn edit_template(
        &self,
        edit: &TemplateEdit,
        is_undoing: bool,
    ) -> Result<Answer, WriteError> {
        let (namespace, name) = edit.deployment.split_once('/').unwrap_or_default();
        let resource = workloads::resource(GROUP, KIND);
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &resource);
        let live = match call(api.get_opt(name)).await {
            Ok(live) => live,
            Err(error) => return Ok(unconfirmed("The Deployment", error)),
        };
        let applies = |live: &_| project(live).is_some_and(|it| edit.applies_to(&it, is_undoing));
        let Some(live) = live.filter(applies) else { return Ok(Answer::Outdated) };
        let metadata = json!({ "annotations": { SURGE_ANNOTATION: edit.to } });
        let patch = json!({ "spec": { "template": { "metadata": metadata } } });
        let patch = Patch::Merge(guarded(patch, version_of(&live)));
        answer(api.patch(name, &patch_params(), &patch)).await
    }
}
