//! Carries a plan out: a state machine from views and answers to commands. `aggregator.rs` has the order
//! of its steps. It knows no remedy by name.

mod admission;
mod aggregator;
mod carriers;
mod conclusion;
mod directives;
mod drains;
mod game_servers;
mod migrator;
mod move_history;
mod operations;
mod pace;
mod replacements;
mod settling;
mod slots;
mod stops;
mod store;
mod waiting;
mod writes;

pub(crate) use aggregator::Executor;
pub(crate) use migrator::Migrator;
pub(crate) use store::{EarlierRecords, News};
