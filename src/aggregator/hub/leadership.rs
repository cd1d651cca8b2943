//! Whether this replica may act. It has a lock of its own, so that the Lease waits for nothing else.

use std::{sync::atomic::AtomicBool, time::Duration};

use parking_lot::Mutex;

use crate::model::Moment;

#[derive(Debug, Default)]
pub(crate) struct Leadership {
    until: Mutex<Option<Moment>>,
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

    pub(super) fn holds_at(&self, now: Moment) -> bool {
        Some(now) < *self.until.lock()
    }
}
