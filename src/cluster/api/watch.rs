//! Objects, made small as they arrive.

use std::{fmt::Debug, future::ready, io, mem, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{Stream, StreamExt, stream};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{
        WatchStreamExt,
        utils::ResetTimerBackoff,
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use super::call::call;
use crate::{
    cluster::{Cluster, WriteError},
    rebalance::view::ByName,
};

pub(crate) const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// A page of whole objects is the most that is in memory at once.
const PAGE: u32 = 100;

/// A key is a name, or `namespace/name`.
#[derive(Debug)]
pub(crate) enum Update<T> {
    /// The first update, and the one after any gap in the watch.
    All(Vec<(String, T)>),
    Set(String, T),
    Remove(String),
}

impl<T: Clone + PartialEq> Update<T> {
    /// Most updates change only what is left out, and must not cost a copy of the map.
    pub(crate) fn apply(self, objects: &mut ByName<T>) {
        match self {
            Self::All(all) => *objects = Arc::new(all.into_iter().collect()),
            Self::Set(key, object) if objects.get(&key) == Some(&object) => {}
            Self::Remove(key) if !objects.contains_key(&key) => {}
            Self::Set(key, object) => _ = Arc::make_mut(objects).insert(key, object),
            Self::Remove(key) => _ = Arc::make_mut(objects).remove(&key),
        }
    }
}

pub(crate) fn paged() -> watcher::Config {
    watcher::Config::default().page_size(PAGE)
}

pub(crate) fn key_of(object: &impl Resource) -> String {
    match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()),
        None => object.name_any(),
    }
}

/// Never ends, and retries by itself.
pub(crate) fn projected<K, T>(
    what: &'static str,
    api: Api<K>,
    config: watcher::Config,
    mut project: impl FnMut(&K) -> Result<Option<T>>,
) -> impl Stream<Item = Update<T>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut read = move |object: &K| {
        let unreadable =
            |error: &_| tracing::warn!(name = key_of(object), "cannot read it: {error:#}");
        project(object).inspect_err(unreadable).ok().flatten()
    };
    let mut listed = Vec::new();
    retried(what, watcher(api, config)).filter_map(move |event| {
        ready(match event {
            Event::Init => {
                listed.clear();
                None
            }
            Event::InitApply(object) => {
                listed.extend(read(&object).map(|small| (key_of(&object), small)));
                None
            }
            Event::InitDone => Some(Update::All(mem::take(&mut listed))),
            Event::Apply(object) => Some(match read(&object) {
                Some(small) => Update::Set(key_of(&object), small),
                None => Update::Remove(key_of(&object)),
            }),
            Event::Delete(object) => Some(Update::Remove(key_of(&object))),
        })
    })
}

/// A watch that has been silent for long is opened again at once: it may only have had no news.
pub(crate) fn retried<T>(
    what: &'static str,
    watch: impl Stream<Item = watcher::Result<T>>,
) -> impl Stream<Item = T> {
    let is_silence = |error: &watcher::Error| {
        let mut causes = anyhow::Chain::new(error).filter_map(|it| it.downcast_ref::<io::Error>());
        matches!(error, watcher::Error::WatchFailed(_))
            && causes.any(|cause| cause.kind() == io::ErrorKind::TimedOut)
    };
    let warn = move |error: &_| tracing::warn!("cannot watch {what}; will retry: {error}");
    // The usual back-off reaches a minute, which would be the delay of a quarantine after an outage.
    let waits = backon::ExponentialBuilder::new().with_max_delay(Duration::from_secs(4));
    let waits = watcher::ExponentialBackoff::from(waits.without_max_times().with_jitter());
    (watch.filter(move |result| ready(!result.as_ref().is_err_and(is_silence))))
        .backoff(ResetTimerBackoff::new(waits, Duration::from_mins(2)))
        .filter_map(move |result| ready(result.inspect_err(warn).ok()))
}

const LOOK_EVERY: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CustomKind {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
}

impl CustomKind {
    pub(crate) fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group, self.version, self.kind))
    }
}

impl Cluster {
    /// Empty while the cluster has no such kind, which may come and go at any time.
    pub(crate) fn watch_optional<T: Debug>(
        &self,
        kind: CustomKind,
        project: fn(&DynamicObject) -> Option<T>,
    ) -> impl Stream<Item = Update<T>> + use<T> {
        let while_installed = move |cluster: Self| async move {
            cluster.clone().until_served(kind, true).await;
            let updates =
                projected(kind.kind, cluster.all_of(kind), paged(), move |it| Ok(project(it)));
            let gone = stream::once(async { Update::All(Vec::new()) });
            updates.take_until(cluster.until_served(kind, false)).chain(gone)
        };
        stream::repeat(self.clone()).then(while_installed).flatten()
    }

    async fn until_served(self, kind: CustomKind, wanted: bool) {
        while self.serves(kind).await.ok() != Some(wanted) {
            sleep(LOOK_EVERY).await;
        }
    }

    /// Asks in two steps, since the client logs the 404 of a group that is not there.
    pub(crate) async fn serves(&self, wanted: CustomKind) -> Result<bool, WriteError> {
        let version = format!("{}/{}", wanted.group, wanted.version);
        let groups = call(self.client.list_api_groups()).await?.groups;
        if !groups.iter().flat_map(|group| &group.versions).any(|it| it.group_version == version) {
            return Ok(false);
        }
        let kinds = call(self.client.list_api_group_resources(&version)).await?;
        Ok(kinds.resources.iter().any(|served| served.kind == wanted.kind))
    }

    pub(crate) fn all_of(&self, kind: CustomKind) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), &kind.resource())
    }
}
