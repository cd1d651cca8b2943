//! What only a person can do. Nothing here leads to a call.

pub(super) mod dedicated;
pub(super) mod hosts;
pub(super) mod noisy_pods;
pub(super) mod peers;
