//! The Eviction API, and the fresh reads that come before it.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, EvictParams, ListParams, Preconditions},
    core::Status,
};

use super::{Cluster, WriteError, call::call, client::version_of, pod, watch::UNFINISHED};
use crate::rebalance::{
    execute::{Answer, Eviction},
    plan::Refusal,
};

impl Cluster {
    pub(super) async fn evict(
        &self,
        eviction: &Eviction,
        may_act: impl Fn() -> bool,
    ) -> Result<Answer, WriteError> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &eviction.pod.namespace);
        match self.still_holds(eviction, &pods).await {
            Ok(true) if may_act() => {}
            Ok(_) | Err(WriteError::Conflict) => return Ok(Answer::Outdated),
            Err(WriteError::Failed(error)) => {
                let reason = format!("The pod and its nodes could not be read afresh: {error:#}.");
                return Ok(Answer::Denied(Refusal::new("unconfirmed", reason)));
            }
        }
        if let Some(server) = &eviction.pod.server {
            return self.retire(&eviction.pod, server).await;
        }
        let uid = Some(eviction.pod.uid.clone());
        let options =
            DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        let params = EvictParams { delete_options: Some(options), ..EvictParams::default() };
        answer(pods.evict(&eviction.pod.name, &params)).await
    }

    async fn still_holds(&self, eviction: &Eviction, pods: &Api<Pod>) -> Result<bool, WriteError> {
        let (nodes, everywhere) = (self.nodes(), Api::<Pod>::all(self.client.clone()));
        let on_destination = ListParams::default()
            .fields(&format!("spec.nodeName={},{UNFINISHED}", eviction.to.name));
        let (live, from, to, neighbours) = tokio::try_join!(
            call(pods.get_opt(&eviction.pod.name)),
            call(nodes.get_metadata(&eviction.from.name)),
            call(nodes.get_metadata(&eviction.to.name)),
            call(everywhere.list_metadata(&on_destination)),
        )?;
        let live = live.and_then(|live| pod::project(&live).ok().flatten());
        let uids: Vec<_> = neighbours.iter().filter_map(ResourceExt::uid).collect();
        let versions = [version_of(&from), version_of(&to)];
        Ok(eviction.still_holds(live.as_ref(), versions, uids.iter().map(String::as_str)))
    }
}

/// To a call that deletes something.
pub(super) async fn answer<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<Answer, WriteError> {
    call(async {
        match request.await {
            Err(kube::Error::Api(status)) => denial(&status).ok_or(kube::Error::Api(status)),
            result => result.map(|_| Answer::Done),
        }
    })
    .await
}

/// `None` for a failure after which the pod may be gone all the same.
fn denial(status: &Status) -> Option<Answer> {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    let (code, message) = match (status.code, causes.find(|c| c.reason == "DisruptionBudget")) {
        (404 | 409, _) => return Some(Answer::Outdated),
        (429, Some(cause)) => ("disruption-budget", &cause.message),
        (429, None) => ("throttled", &status.message),
        (500, _) if status.message.contains("more than one PodDisruptionBudget") => {
            ("several-budgets", &status.message)
        }
        (400..500, _) => ("forbidden", &status.message),
        _ => return None,
    };
    let message = message[..message.floor_char_boundary(300)].trim_end_matches('.');
    Some(Answer::Denied(Refusal::new(code, format!("The API server refused: {message}."))))
}
