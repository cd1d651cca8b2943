//! Where the aggregator's parts meet. Watches and reports come in through `updates.rs`, rounds go
//! through `round.rs`, and consumers ask in `answers.rs`.

mod activity;
mod answers;
mod clock;
mod feed;
mod leadership;
mod preview;
mod round;
mod shared;
mod updates;
mod upkeep;

pub(crate) use activity::CommandCount;
pub(super) use feed::{Change, Expired};
pub(crate) use shared::Hub;
pub(crate) use updates::Rejection;
