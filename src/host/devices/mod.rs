//! Which block devices are leaves, and what each is for.

mod described;
mod discovery;
mod health;
mod models;
mod mounts;
mod names;
mod stack;
mod uses;

pub(crate) use described::described_disks;
pub(crate) use discovery::{Devices, discover};
pub(super) use health::Sensors;

#[cfg(test)]
mod tests;
