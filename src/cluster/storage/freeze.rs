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
    model::{Freezes, Order, OrderKind, Thaw},
};

pub(crate) const NAME: &str = "partywall-freeze";
const ALL_KEY: &str = "all";
const SCHEDULED_PREFIX: &str = "from.";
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
        let (text, prefix) =
            (order.text(), if order.from.is_some() { SCHEDULED_PREFIX } else { "" });
        self.patch_freezes(match pools {
            [] => json!({ format!("{prefix}{ALL_KEY}"): text }),
            pools => {
                pools.iter().map(|pool| (format!("{prefix}{POOL_PREFIX}{pool}"), &*text)).collect()
            }
        })
        .await
    }

    pub(crate) async fn thaw(&self, which: &Thaw, unix_seconds: i64) -> Result<()> {
        let object = call(self.config_maps().get_opt(NAME)).await?;
        let ending = entries(object)
            .filter(|(_, pool, order)| which.ends(pool.as_deref(), order, unix_seconds));
        self.patch_freezes(ending.map(|(key, ..)| (key, Value::Null)).collect()).await
    }

    async fn patch_freezes(&self, data: Value) -> Result<()> {
        let patch = Patch::Merge(json!({ "data": data }));
        Ok(call(self.config_maps().patch(NAME, &patch_params(), &patch)).await.map(drop)?)
    }
}

/// Each with its key and its pool. A key that is not understood freezes all.
fn entries(object: Option<ConfigMap>) -> impl Iterator<Item = (String, Option<String>, Order)> {
    object.and_then(|it| it.data).into_iter().flatten().map(|(key, text)| {
        let pool =
            key.trim_start_matches(SCHEDULED_PREFIX).strip_prefix(POOL_PREFIX).map(str::to_owned);
        (key, pool, Order::parse(&text, OrderKind::Freeze))
    })
}

fn read(object: Option<ConfigMap>) -> Freezes {
    entries(object).map(|(_, pool, order)| (pool, order)).collect()
}
