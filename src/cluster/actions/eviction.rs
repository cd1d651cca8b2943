//! The Eviction API, and the fresh reads that come before it.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, EvictParams, ListParams, Preconditions},
};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{UNFINISHED, answer, call, unconfirmed, version_of},
        objects::pod,
    },
    rebalance::{Answer, Eviction, FreshRead},
};

impl Cluster {
    pub(crate) async fn evict(
        &self,
        eviction: &Eviction,
        may_act: impl Fn() -> bool,
    ) -> Result<Answer, WriteError> {
        if let Err(answer) = self.clear_the_way(eviction, may_act).await {
            return Ok(answer);
        }
        if let Some(server) = &eviction.pod.server {
            return self.retire(&eviction.pod, server).await;
        }
        let uid = Some(eviction.pod.uid.clone());
        let options =
            DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        let params = EvictParams { delete_options: Some(options), ..EvictParams::default() };
        let pods = Api::<Pod>::namespaced(self.client.clone(), &eviction.pod.namespace);
        answer(pods.evict(&eviction.pod.name, &params)).await
    }

    /// What comes just before an eviction or a surge. The error answers in place of that call.
    pub(crate) async fn clear_the_way(
        &self,
        eviction: &Eviction,
        may_act: impl Fn() -> bool,
    ) -> Result<(), Answer> {
        match self.still_holds(eviction).await {
            Ok(true) if may_act() => {}
            Ok(_) => return Err(Answer::Outdated),
            Err(error) => return Err(unconfirmed("The pod and its nodes", error)),
        }
        for placeholder in &eviction.placeholders_in_the_way {
            let deletion = self.delete_placeholder(&placeholder.name, &placeholder.uid).await;
            if !matches!(deletion, Ok(Answer::Done)) || !may_act() {
                return Err(Answer::Outdated);
            }
        }
        Ok(())
    }

    async fn still_holds(&self, eviction: &Eviction) -> Result<bool, WriteError> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &eviction.pod.namespace);
        let (nodes, everywhere) = (self.nodes(), Api::<Pod>::all(self.client.clone()));
        let on_destination = ListParams::default()
            .fields(&format!("spec.nodeName={},{UNFINISHED}", eviction.to.name));
        let read_pod = async |name: Option<&String>| {
            let Some(name) = name else { return Ok(None) };
            Ok(call(pods.get_opt(name)).await?.and_then(|live| pod::project(&live).ok().flatten()))
        };
        let (pod, ready_sibling, from, to, neighbours) = tokio::try_join!(
            read_pod(Some(&eviction.pod.name)),
            read_pod(eviction.ready_sibling.as_ref()),
            call(nodes.get_metadata(&eviction.from.name)),
            call(nodes.get_metadata(&eviction.to.name)),
            call(everywhere.list_metadata(&on_destination)),
        )?;
        Ok(eviction.still_holds(FreshRead {
            pod,
            from_version: version_of(&from),
            to_version: version_of(&to),
            neighbours: neighbours.iter().filter_map(ResourceExt::uid).collect(),
            ready_sibling,
        }))
    }
}
