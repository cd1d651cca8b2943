//! Reads and writes a stored record, through which all replicas share theirs.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use futures::StreamExt;
use tokio::{
    task::spawn_blocking,
    time::{Instant, MissedTickBehavior, interval},
};

use super::stores::{Record, Storage, Store};
use crate::{
    aggregator::{Backend, Hub},
    cluster::{StoredBlob, WriteError},
};

/// What has happened is saved this soon, and figures alone after the longer time.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const FIGURES_EVERY: Duration = Duration::from_mins(5);
const AFTER_A_FAILURE: Duration = Duration::from_secs(20);

impl<R: Record> Store<R> {
    pub(crate) async fn keep_sharing(&self, backend: &Backend, hub: &Hub) -> Infallible {
        let (mut updates, mut ticks) = (backend.watch_history(R::BLOB), interval(LOOK_EVERY));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut saved_revision, mut due) = (<_>::default(), Instant::now() + FIGURES_EVERY);
        let mut earliest = Instant::now();
        loop {
            tokio::select! {
                Some(stored) = updates.next() => {
                    if stored.is_none() {
                        saved_revision = <_>::default();
                    }
                    self.handle_stored(stored).await;
                }
                now = ticks.tick() => {
                    let revision = self.lock().revision();
                    let is_due = revision != saved_revision && earliest <= now || due <= now;
                    if is_due && hub.leads() {
                        let bytes = self.save(backend, hub).await;
                        let rest = if bytes.is_some() { FIGURES_EVERY } else { AFTER_A_FAILURE };
                        (saved_revision, due) = (revision, Instant::now() + rest);
                        earliest = now + R::rest_after(bytes.unwrap_or(0));
                    }
                }
            }
        }
    }

    async fn handle_stored(&self, stored: Option<StoredBlob>) {
        let Some(StoredBlob { version, bytes }) = stored else {
            *self.storage.lock() = Storage::Read { version: None, failure: None };
            return;
        };
        if matches!(*self.storage.lock(), Storage::Read { version: known, .. } if known == Some(version))
        {
            return;
        }
        let storage = match aside(move || R::unpack(&bytes)).await {
            Ok(contents) => {
                self.lock().merge(contents);
                Storage::Read { version: Some(version), failure: None }
            }
            Err(error) => {
                let name = R::BLOB.name;
                tracing::error!("cannot read ConfigMap {name}, so none is stored: {error}");
                Storage::Unreadable(error.to_string())
            }
        };
        *self.storage.lock() = storage;
    }

    /// Returns its size, if it was saved.
    pub(crate) async fn save(&self, backend: &Backend, hub: &Hub) -> Option<usize> {
        let contents = self.lock().contents();
        // The history says which notices have been queued, so those are stored first.
        hub.notices.save(backend, hub).await;
        let Storage::Read { version, .. } = *self.storage.lock() else { return None };
        let packed = aside(|| R::pack(contents)).await;
        let size = packed.as_ref().map_or(0, Vec::len);
        let result = match packed {
            Ok(bytes) => backend.write_history(R::BLOB, bytes, version).await,
            Err(error) => Err(WriteError::Failed(error)),
        };
        self.writes.count(&result);
        let saved = result.is_ok().then_some(size);
        *self.storage.lock() = match result {
            Ok(version) => Storage::Read { version: Some(version), failure: None },
            // The watch brings what is newer.
            Err(WriteError::Conflict) => return None,
            Err(WriteError::Failed(error)) => {
                tracing::warn!(
                    name = R::BLOB.name,
                    "cannot save the history; will retry: {error:#}"
                );
                Storage::Read { version, failure: Some(format!("it cannot be saved ({error})")) }
            }
        };
        saved
    }
}

async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await?
}
