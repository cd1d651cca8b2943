//! Stores the outbox, through which one leader hands its notices to the next.

use std::{convert::Infallible, time::Duration};

use futures::StreamExt;
use tokio::time::{Instant, sleep, timeout};

use super::{NoticeStore, StoredOutbox, stores::Storage};
use crate::{
    aggregator::{Backend, Hub},
    cluster::WriteError,
    notify::Outbox,
};

/// A quarantine or a release waits for its save. All else is saved at the slower pace.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const USUAL_REST: Duration = Duration::from_secs(1);

impl NoticeStore {
    pub(crate) async fn keep_sharing(&self, backend: &Backend, hub: &Hub) -> Infallible {
        let read = backend.watch_outbox().for_each(|stored| self.handle_stored(stored, hub));
        tokio::join!(read, self.keep_saving(backend, hub)).1
    }

    async fn keep_saving(&self, backend: &Backend, hub: &Hub) -> Infallible {
        let (mut changes, mut due) = (hub.notifier.changes(), Instant::now());
        loop {
            let _ = timeout(USUAL_REST, changes.changed()).await;
            if due <= Instant::now() || hub.notifier.outbox().awaits_the_store() {
                let is_saved = self.save(backend, hub).await;
                due = Instant::now() + USUAL_REST;
                if !is_saved {
                    sleep(USUAL_REST).await;
                }
            }
            sleep(SHORTEST_REST).await;
        }
    }

    async fn handle_stored(&self, stored: Option<StoredOutbox>, hub: &Hub) {
        let _saving = self.saving.lock().await;
        let known = match *self.storage.lock() {
            Storage::Read { version, .. } => version,
            Storage::None | Storage::Unread | Storage::Unreadable(_) => None,
        };
        let storage = match stored {
            Some((version, _)) if Some(version) <= known => return,
            Some((version, Ok(outbox))) => {
                hub.notifier.change(|own| own.adopt(outbox));
                Storage::Read { version: Some(version), failure: None }
            }
            Some((_, Err(error))) => Storage::Unreadable(format!("{error:#}")),
            None => {
                hub.notifier.change(Outbox::handle_loss);
                Storage::Read { version: None, failure: None }
            }
        };
        *self.storage.lock() = storage;
        if known.is_none() {
            hub.open_the_outbox();
            hub.plan_is_stale.notify_one();
        }
    }

    /// Returns whether nothing is left to save.
    pub(crate) async fn save(&self, backend: &Backend, hub: &Hub) -> bool {
        let _saving = self.saving.lock().await;
        let Storage::Read { version, .. } = *self.storage.lock() else { return false };
        let unstored = hub.notifier.outbox().unstored_revision();
        let Some(revision) = unstored else { return true };
        if !hub.leads() {
            return true;
        }
        let outbox = hub.notifier.outbox().clone();
        match backend.write_outbox(outbox, version, hub).await {
            Ok(version) => {
                *self.storage.lock() = Storage::Read { version: Some(version), failure: None };
                hub.notifier.change(|outbox| outbox.handle_stored(revision));
                return true;
            }
            // The watch brings what is newer.
            Err(WriteError::Conflict) => {}
            Err(WriteError::Failed(error)) => {
                let failure = format!("{error:#}");
                if self.failure(true).is_none() {
                    tracing::warn!(
                        error = failure,
                        "cannot save the record of notices; will retry"
                    );
                }
                *self.storage.lock() = Storage::Read { version, failure: Some(failure) };
            }
        }
        false
    }
}
