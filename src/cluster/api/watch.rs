//! Objects, made small as they arrive.

use std::{fmt::Debug, future::ready, io, mem, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{Stream, StreamExt};
use kube::{
    Api, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        utils::{Backoff, ResetTimerBackoff},
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;

use crate::rebalance::view::ByName;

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

/// The usual back-off reaches a minute, which would be the delay of a quarantine after an outage.
#[derive(Default)]
struct Reconnects {
    failures: u32,
}

impl Iterator for Reconnects {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.failures = (self.failures + 1).min(3);
        // Jittered, so that a fleet does not return all at once.
        Some(Duration::from_millis(500 << self.failures).mul_f64(1.0 + fastrand::f64()))
    }
}

impl Backoff for Reconnects {
    fn reset(&mut self) {
        self.failures = 0;
    }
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
    (watch.filter(move |result| ready(!result.as_ref().is_err_and(is_silence))))
        .backoff(ResetTimerBackoff::new(Reconnects::default(), Duration::from_mins(2)))
        .filter_map(move |result| ready(result.inspect_err(warn).ok()))
}
