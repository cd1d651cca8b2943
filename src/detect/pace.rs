//! How often pods are read.

use std::time::Duration;

/// The wait between readings. Beyond so many pods it grows, so that the cost does not.
pub(super) struct Pace {
    pub seconds: f64,
    pub pods: f64,
}

impl Pace {
    pub(super) fn wait(&self, pods: usize) -> Duration {
        Duration::from_secs_f64(self.seconds * (pods as f64 / self.pods).max(1.0))
    }
}
