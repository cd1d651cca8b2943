//! What every aggregator must know of the others' acts. It is saved by compare-and-swap before the
//! act itself.

mod entries;
mod format;
mod stored;
mod v1;

pub(crate) use entries::{
    ActionRecord, Backoff, Departure, Lenient, Operation, OperationEntry, RecentEviction,
    Relocation, Replacements, Slot, Stop, Streak, UnwritableNode,
};
pub(crate) use format::{Ledger, VERSION};
pub(crate) use stored::{Stored, parse};
