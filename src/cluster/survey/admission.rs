//! What a platform's admission rules allow, found by dry runs, which store nothing.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{
    Api,
    api::{ListParams, Patch, PostParams},
};
use serde_json::json;

use crate::cluster::{
    Cluster, Release,
    api::{call, patch_params},
    files::typed,
};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Allowed,
    /// In the API server's words.
    Denied(String),
    /// The caller may not try, or the namespace does not exist yet.
    Untried,
}

impl Admission {
    async fn of<T>(dry_run: impl Future<Output = kube::Result<T>>) -> Result<Self> {
        let outcome = async {
            match dry_run.await {
                Ok(_) => Ok(Self::Allowed),
                Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 404 | 422) => {
                    let is_of_rbac = status.message.contains("\" cannot ");
                    // It confines whoever is on call, and neither role.
                    let is_of_our_policy =
                        status.message.contains("the role for orders may change");
                    if is_of_rbac || is_of_our_policy || status.is_not_found() {
                        Ok(Self::Untried)
                    } else {
                        Ok(Self::Denied(status.message))
                    }
                }
                Err(error) => Err(error),
            }
        };
        Ok(call(outcome).await?)
    }
}

impl Cluster {
    pub(crate) async fn admits_a_label_on(&self, node: &str) -> Result<Admission> {
        let patch = json!({ "metadata": { "labels": { "partywall.io/doctor": "dry-run" } } });
        let params = patch_params().dry_run();
        Admission::of(self.nodes().patch(node, &params, &Patch::Merge(patch))).await
    }

    /// Of a pod that differs from an admitted one only in mounting the host's `/proc`.
    pub(crate) async fn admits_host_mounts(&self) -> Result<Admission> {
        let container = json!({
            "name": "agent",
            "image": concat!("partywall:", env!("CARGO_PKG_VERSION")),
            "securityContext": {
                "runAsNonRoot": true, "allowPrivilegeEscalation": false,
                "capabilities": { "drop": ["ALL"] }, "seccompProfile": { "type": "RuntimeDefault" },
            },
        });
        let mut pod = json!({
            "metadata": { "generateName": "partywall-doctor-" },
            "spec": { "containers": [container] },
        });
        let pods = Api::<Pod>::default_namespaced(self.client.clone());
        let params = PostParams { dry_run: true, ..PostParams::default() };
        if Admission::of(pods.create(&params, &typed(&pod)?)).await? != Admission::Allowed {
            return Ok(Admission::Untried);
        }
        pod["spec"]["volumes"] = json!([{ "name": "proc", "hostPath": { "path": "/proc" } }]);
        pod["spec"]["containers"][0]["volumeMounts"] =
            json!([{ "name": "proc", "mountPath": "/host/proc", "readOnly": true }]);
        Admission::of(pods.create(&params, &typed(&pod)?)).await
    }

    /// Why the DaemonSet's controller last failed to make an agent's pod.
    pub(crate) async fn refusal_of_agents(&self, release: &Release) -> Result<Option<String>> {
        let events = Api::<Event>::namespaced(self.client.clone(), &release.namespace);
        let fields = format!("reason=FailedCreate,involvedObject.name={}-agent", release.name);
        let found = call(events.list(&ListParams::default().fields(&fields))).await?;
        let last = found.into_iter().max_by_key(|event| event.last_timestamp.clone());
        Ok(last.and_then(|event| event.message))
    }
}
