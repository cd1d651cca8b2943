//! What a replica holds of the records that all of them share: the history, the exposures and the notices.

use std::time::Duration;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::{
    cluster::{Blob, WriteCounts},
    history::{Contents, Exposures, History, StoredExposures},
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

/// One that replicas merge. Its contents are packed away from its lock.
pub(crate) trait Record {
    type Contents: Send + 'static;
    const BLOB: Blob;

    /// A new value calls for a save.
    fn revision(&self) -> usize;
    /// Before the next save, after one of this size.
    fn rest_after(bytes: usize) -> Duration;
    fn contents(&self) -> Self::Contents;
    fn merge(&mut self, stored: Self::Contents);
    fn pack(contents: Self::Contents) -> Result<Vec<u8>>;
    fn unpack(bytes: &[u8]) -> Result<Self::Contents>;
}

macro_rules! record {
    ($record:ident, $contents:ident, $blob:expr, |$bytes:pat_param| $rest:expr) => {
        impl Record for $record {
            type Contents = $contents;
            const BLOB: Blob = $blob;

            fn revision(&self) -> usize {
                self.revision()
            }
            fn rest_after($bytes: usize) -> Duration {
                $rest
            }
            fn contents(&self) -> $contents {
                self.contents()
            }
            fn merge(&mut self, stored: $contents) {
                self.merge(stored);
            }
            fn pack(contents: $contents) -> Result<Vec<u8>> {
                contents.pack()
            }
            fn unpack(bytes: &[u8]) -> Result<$contents> {
                $contents::unpack(bytes)
            }
        }
    };
}

record!(History, Contents, Blob::HISTORY, |_| Duration::ZERO);
// They grow with each report of a hurt node. Even a full record is saved often enough for the first
// report after a crash to reach back to it.
record!(Exposures, StoredExposures, Blob::EXPOSURES, |bytes| {
    const BYTES_A_SECOND: usize = 8 << 10;
    Duration::from_secs((bytes / BYTES_A_SECOND) as u64)
});

#[derive(Debug, Default)]
pub(crate) struct Store<R> {
    record: Mutex<R>,
    pub(super) storage: Mutex<Storage>,
    pub writes: WriteCounts,
}

impl<R: Record> Store<R> {
    pub(crate) fn lock(&self) -> MutexGuard<'_, R> {
        self.record.lock()
    }

    /// Until it has been read, it is not known what an earlier leader has announced.
    pub(crate) fn is_unread(&self) -> bool {
        matches!(*self.storage.lock(), Storage::Unread)
    }

    pub(crate) fn why_not_stored(&self) -> Option<String> {
        let name = R::BLOB.name;
        let why = match self.storage.lock().clone() {
            Storage::None => "this command stores nothing".into(),
            Storage::Unread => format!("ConfigMap {name} has not been read"),
            Storage::Read { failure, .. } => failure?,
            Storage::Unreadable(error) => {
                format!("ConfigMap {name} cannot be read ({error}); upgrade, or delete it")
            }
        };
        Some(format!("This will not outlive the aggregator, since {why}."))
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
