//! Whether this replica may act. It has a lock of its own, so that the Lease waits for nothing else.

use std::{sync::atomic::AtomicBool, time::Duration};

use parking_lot::Mutex;

use crate::model::Moment;

#[derive(Debug, Default)]
pub(crate) struct Leadership {
    until: Mutex<Option<Moment>>,
    /// When the Lease was last renewed by any replica, or else first contended for.
    last_renewal: Mutex<Option<Moment>>,
    /// There is none with no cluster.
    pub has_a_lease: AtomicBool,
}

impl Leadership {
    pub(crate) fn hold_until(&self, deadline: Option<Moment>) {
        *self.until.lock() = deadline;
    }

    pub(crate) fn hold_for_ever(&self) {
        self.hold_until(Some(Moment::START + Duration::MAX));
    }

    pub(crate) fn note_a_renewal(&self, now: Moment) {
        *self.last_renewal.lock() = Some(now);
    }

    /// `None` while a replica leads.
    pub(super) fn vacant_for(&self, now: Moment) -> Option<Duration> {
        /// A holder stops acting after as long.
        const UNRENEWED: Duration = Duration::from_secs(10);
        Some(now.since((*self.last_renewal.lock())?))
            .filter(|it| *it > UNRENEWED && !self.holds_at(now))
    }

    pub(super) fn holds_at(&self, now: Moment) -> bool {
        Some(now) < *self.until.lock()
    }
}
