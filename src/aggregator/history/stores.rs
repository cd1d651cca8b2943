//! What a replica holds of the two records that all of them share: the history, and the notices.

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::{
    cluster::WriteCounts,
    history::{Excerpt, History, Query},
    notify::Outbox,
};

/// What a replica knows of a record that all of them share.
#[derive(Clone, Debug, Default)]
pub(crate) enum Storage {
    /// In `local` and the demo.
    #[default]
    None,
    Unread,
    /// `version` is `None` while nothing is stored.
    Read {
        version: Option<u64>,
        failure: Option<String>,
    },
    /// It is left as it is.
    Unreadable(String),
}

#[derive(Debug, Default)]
pub(crate) struct HistoryStore {
    history: Mutex<History>,
    pub(super) storage: Mutex<Storage>,
    pub writes: WriteCounts,
}

impl HistoryStore {
    pub(crate) fn lock(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    /// Until it has been read, it is not known what an earlier leader has announced.
    pub(crate) fn is_unread(&self) -> bool {
        matches!(*self.storage.lock(), Storage::Unread)
    }

    pub(crate) fn excerpt(&self, query: &Query) -> Excerpt {
        let why = match self.storage.lock().clone() {
            Storage::None => Some("this command stores nothing".into()),
            Storage::Unread => Some("ConfigMap partywall-history has not been read".into()),
            Storage::Read { failure, .. } => failure,
            Storage::Unreadable(error) => Some(format!(
                "ConfigMap partywall-history cannot be read ({error}); upgrade, or delete it"
            )),
        };
        let not_stored =
            why.map(|why| format!("This will not outlive the aggregator, since {why}."));
        Excerpt { not_stored, ..self.lock().excerpt(query) }
    }

    pub(crate) fn expect_a_store(&self) {
        *self.storage.lock() = Storage::Unread;
    }
}

#[derive(Debug, Default)]
pub(crate) struct NoticeStore {
    pub(super) storage: Mutex<Storage>,
    /// Held for a whole save, so that each knows the version of the last.
    pub(super) saving: tokio::sync::Mutex<()>,
}

/// With its version.
pub(crate) type StoredOutbox = (u64, Result<Outbox>);

impl NoticeStore {
    /// Until then, it is not known what an earlier leader has told.
    pub(crate) fn is_read(&self) -> bool {
        matches!(*self.storage.lock(), Storage::None | Storage::Read { .. })
    }

    pub(crate) fn stores_nothing(&self) -> bool {
        matches!(*self.storage.lock(), Storage::None)
    }

    pub(crate) fn expect_a_store(&self) {
        *self.storage.lock() = Storage::Unread;
    }

    /// Why no receiver hears of a quarantine.
    pub(crate) fn failure(&self, has_just_started: bool) -> Option<String> {
        let why = match &*self.storage.lock() {
            Storage::Unread if !has_just_started => "has not been read".to_owned(),
            Storage::None | Storage::Unread => return None,
            Storage::Read { failure, .. } => format!("cannot be saved ({})", failure.as_ref()?),
            Storage::Unreadable(error) => {
                format!("cannot be read ({error}); upgrade, or delete ConfigMap partywall-notices")
            }
        };
        Some(format!("No receiver is told of a quarantine, since the record of notices {why}."))
    }
}
