//! The ConfigMap of freezes. Each has a key of its own, so that two people cannot undo each other's.

use anyhow::Result;
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{api::Patch, runtime::watcher::watch_object};
use serde_json::{Value, json};

use crate::{
    cluster::{
        Cluster, WriteError,
        api::{call, own_metadata, patch_params, retried},
    },
    model::{Freezes, Order, OrderKind},
};

pub(crate) const NAME: &str = "partywall-freeze";
const ALL_KEY: &str = "all";
const POOL_PREFIX: &str = "pool.";

impl Cluster {
    /// Never ends, and retries by itself.
    pub(crate) fn watch_freezes(&self) -> impl Stream<Item = Freezes> + use<> {
        retried("the freezes", watch_object(self.config_maps(), NAME)).map(read)
    }

    pub(crate) async fn read_freezes(&self) -> Result<Freezes> {
        Ok(read(call(self.config_maps().get_opt(NAME)).await?))
    }

    /// With no pool, all are frozen.
    pub(crate) async fn freeze(&self, pools: &[String], order: &Order) -> Result<()> {
        if call(self.config_maps().get_opt(NAME)).await?.is_none() {
            let empty = ConfigMap { metadata: own_metadata(NAME, None), ..ConfigMap::default() };
            match Self::swap(&self.config_maps(), &empty).await {
                Ok(_) | Err(WriteError::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let text = order.text();
        self.patch_freezes(match pools {
            [] => json!({ ALL_KEY: text }),
            pools => pools.iter().map(|pool| (key_of(pool), &*text)).collect(),
        })
        .await
    }

    /// With no pool, every freeze ends.
    pub(crate) async fn thaw(&self, pools: &[String]) -> Result<()> {
        self.patch_freezes(match pools {
            [] => Value::Null,
            pools => pools.iter().map(|pool| (key_of(pool), Value::Null)).collect(),
        })
        .await
    }

    async fn patch_freezes(&self, data: Value) -> Result<()> {
        let patch = Patch::Merge(json!({ "data": data }));
        Ok(call(self.config_maps().patch(NAME, &patch_params(), &patch)).await.map(drop)?)
    }
}

fn key_of(pool: &str) -> String {
    format!("{POOL_PREFIX}{pool}")
}

fn read(object: Option<ConfigMap>) -> Freezes {
    let entries = object.and_then(|it| it.data).unwrap_or_default();
    // A key that is not understood freezes all.
    let freeze = |(key, text): (&String, &String)| {
        (key.strip_prefix(POOL_PREFIX).map(str::to_owned), Order::parse(text, OrderKind::Freeze))
    };
    entries.iter().map(freeze).collect()
}
