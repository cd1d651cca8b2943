//! What the timed loops took.

use serde::{Deserialize, Serialize};

/// Nanoseconds for one step of each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_field_names, reason = "a recording has these names, with their unit")]
pub(crate) struct LoopTimes {
    /// Each step waits for the last, so only the clock rate matters.
    pub clock_ns: f64,
    /// It fills the core, so a busy sibling thread slows it.
    pub core_ns: f64,
    /// A load that misses every cache. `None` where that cannot be timed fairly.
    pub memory_ns: Option<f64>,
}
