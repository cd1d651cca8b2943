//! Whether a pod may be taken away at all, whatever room there is for it.

pub(super) mod availability;
pub(super) mod consent;
mod group;
pub(super) mod movable;
pub(super) mod rollout;
