//! Reads and writes the stored history, through which all replicas share theirs.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use futures::StreamExt;
use tokio::{
    task::spawn_blocking,
    time::{Instant, MissedTickBehavior, interval},
};

use super::{HistoryStore, stores::Storage};
use crate::{
    aggregator::{Backend, Hub},
    cluster::{StoredBlob, WriteError},
    history::Contents,
};

/// What has happened is saved this soon, and figures alone after the longer time.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const FIGURES_EVERY: Duration = Duration::from_mins(5);
const AFTER_A_FAILURE: Duration = Duration::from_secs(20);

impl HistoryStore {
    pub(crate) async fn keep_sharing(&self, backend: &Backend, hub: &Hub) -> Infallible {
        let (mut updates, mut ticks) = (backend.watch_history(), interval(LOOK_EVERY));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut saved_revision, mut due) = (<_>::default(), Instant::now() + FIGURES_EVERY);
        loop {
            tokio::select! {
                Some(stored) = updates.next() => {
                    if stored.is_none() {
                        saved_revision = <_>::default();
                    }
                    self.handle_stored(stored).await;
                }
                _ = ticks.tick() => {
                    let revision = self.lock().revision();
                    let is_due = revision != saved_revision || due <= Instant::now();
                    if is_due && hub.leads() {
                        let is_saved = self.save(backend, hub).await;
                        let rest = if is_saved { FIGURES_EVERY } else { AFTER_A_FAILURE };
                        (saved_revision, due) = (revision, Instant::now() + rest);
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
        let storage = match aside(move || Contents::unpack(&bytes)).await {
            Ok(contents) => {
                self.lock().merge(contents);
                Storage::Read { version: Some(version), failure: None }
            }
            Err(error) => {
                tracing::error!(
                    "cannot read ConfigMap partywall-history, so none is stored: {error}"
                );
                Storage::Unreadable(error.to_string())
            }
        };
        *self.storage.lock() = storage;
    }

    /// Returns whether it was saved.
    pub(crate) async fn save(&self, backend: &Backend, hub: &Hub) -> bool {
        let contents = self.lock().contents();
        // The history says which notices have been queued, so those are stored first.
        hub.notices.save(backend, hub).await;
        let Storage::Read { version, .. } = *self.storage.lock() else { return false };
        let result = match aside(|| contents.pack()).await {
            Ok(bytes) => backend.write_history(bytes, version).await,
            Err(error) => Err(WriteError::Failed(error)),
        };
        self.writes.count(&result);
        let is_saved = result.is_ok();
        *self.storage.lock() = match result {
            Ok(version) => Storage::Read { version: Some(version), failure: None },
            // The watch brings what is newer.
            Err(WriteError::Conflict) => return false,
            Err(WriteError::Failed(error)) => {
                tracing::warn!("cannot save the history; will retry: {error:#}");
                Storage::Read { version, failure: Some(format!("it cannot be saved ({error})")) }
            }
        };
        is_saved
    }
}

async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await?
}
