//! A snapshot of the live cluster, for a command that should fail rather than retry.

use anyhow::{Context, Result};
use kube::{
    Api,
    api::{DynamicObject, ListParams},
};

use crate::{
    cluster::{
        Cluster,
        api::{CustomKind, list_all},
        files::{Found, documents},
        objects::{agones, deployment, workloads},
    },
    config::Config,
    rebalance::ClusterView,
};

const KINDS: [[&str; 2]; 13] = [
    ["", "Node"],
    ["", "Pod"],
    ["", "Namespace"],
    ["", "PersistentVolumeClaim"],
    ["", "PersistentVolume"],
    ["storage.k8s.io", "CSINode"],
    [workloads::BUDGET_GROUP, workloads::BUDGET_KIND],
    ["apps", "ReplicaSet"],
    ["apps", "StatefulSet"],
    ["", "ReplicationController"],
    [agones::GROUP, "GameServerSet"],
    [agones::GROUP, "GameServer"],
    [agones::GROUP, "Fleet"],
];

impl Cluster {
    pub(crate) async fn snapshot(&self, config: &Config) -> Result<ClusterView> {
        let mut found = Found::new(config.pool_label.as_deref());
        let deployments =
            config.remedies_anywhere().surge.then_some([deployment::GROUP, deployment::KIND]);
        for [group, kind] in KINDS.into_iter().chain(deployments) {
            self.list([group, kind], &mut found)
                .await
                .with_context(|| format!("cannot list {kind}s"))?;
        }
        Ok(found.view())
    }

    async fn list(&self, [group, kind]: [&'static str; 2], found: &mut Found<'_>) -> Result<()> {
        if group == agones::GROUP && !self.serves(CustomKind { kind, ..agones::FLEET }).await? {
            return Ok(());
        }
        let resource = workloads::resource(group, kind);
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
        let keep = |object| {
            let object = serde_json::to_value(object).map_err(anyhow::Error::from);
            object
                .and_then(|it| documents::unpack(it, [group, kind], &mut |it| found.keep(it)))
                .err()
        };
        list_all(&api, ListParams::default(), keep).await?.into_iter().next().map_or(Ok(()), Err)
    }
}
