use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Milliseconds, counted from when the ledger was read. A deadline would rest on another machine's
/// clock. This way a restart can lengthen a wait, but never shorten it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Remaining(u64);

impl Remaining {
    pub(crate) fn of(span: Duration) -> Self {
        Self(span.as_millis() as u64)
    }

    pub(crate) fn span(self) -> Duration {
        Duration::from_millis(self.0)
    }

    pub(crate) fn is_over(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn count_down(&mut self, elapsed: Duration) {
        self.0 = self.0.saturating_sub(Self::of(elapsed).0);
    }
}
