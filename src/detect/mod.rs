//! `Counters` → `Rates` → findings → verdict → wanted marks, with no I/O and no clock.
//! `docs/detection.md` has the rules.

pub(crate) mod counters;
mod cpu;
mod detector;
mod disk;
mod level;
mod marks;
mod memory;
mod monitor;
mod pods;
pub(crate) mod rates;
mod repel;
mod space;
mod verdict;
mod window;

pub(crate) use marks::{Steering, hardness, wanted_marks};
pub(crate) use memory::Memory;
pub(crate) use monitor::{Monitor, NodeFacts, Status, Wanted};
pub(crate) use repel::RepelTimer;
pub(crate) use window::Window;
#[cfg(test)]
pub(crate) use {detector::Assessment, verdict::Judge};

/// The remedy for a bad host.
const MOVE_OFF: &str = "Move work off this node, and replace it if this lasts.";

#[cfg(test)]
mod tests;
