//! The call that changes a running pod's CPU request.

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::Patch};
use serde_json::json;

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{answer, call, guarded, patch_params, unconfirmed, version_of},
        objects::{pod, quantity},
    },
    model::{Code, Refusal},
    rebalance::{Answer, CpuEdit, view::CpuRequest},
};

impl Cluster {
    pub(crate) async fn resize(&self, edit: &CpuEdit) -> Result<Answer, WriteError> {
        let (namespace, name) = edit.pod.split_once('/').unwrap_or_default();
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        let live = match call(pods.get_opt(name)).await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(Answer::Outdated),
            Err(error) => return Ok(unconfirmed("The pod", error)),
        };
        let same = pod::project(&live).ok().flatten().filter(|pod| pod.uid == edit.uid);
        let requested = same.and_then(|pod| match &*pod.cpu_request {
            CpuRequest::Resizable(it) if it.name == edit.container => Some(it.requested),
            CpuRequest::Resizable(_) | CpuRequest::Fixed(_) => None,
        });
        if requested == Some(edit.to) {
            return Ok(Answer::Done);
        } else if requested != Some(edit.from) {
            return Ok(Answer::Outdated);
        }
        // A merge patch would replace the list of containers.
        let resources = json!({ "requests": { "cpu": quantity("cpu", edit.to) } });
        let patch = json!({ "spec": { "containers": [{ "name": edit.container, "resources": resources }] } });
        let patch = Patch::Strategic(guarded(patch, version_of(&live)));
        let answer =
            answer(pods.patch_subresource("resize", name, &patch_params(), &patch)).await?;
        if answer == Answer::Outdated && !self.serves_resize().await? {
            let reason = "The API server cannot resize pods, which takes Kubernetes 1.33.";
            return Ok(Answer::Denied(Refusal::new(Code::CannotResize, reason)));
        }
        Ok(answer)
    }

    async fn serves_resize(&self) -> Result<bool, WriteError> {
        let served = call(self.client.list_core_api_resources("v1")).await?;
        Ok(served.resources.iter().any(|resource| resource.name == "pods/resize"))
    }
}
