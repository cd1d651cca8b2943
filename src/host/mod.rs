//! Kernel files, live or recorded, become `Counters`.

mod cgroups;
mod devices;
mod facts;
mod kernel;
#[cfg(target_os = "linux")]
mod live;
mod network;
pub(crate) mod recording;
mod sampler;
mod source;

pub(crate) use devices::described_disks;
pub(crate) use facts::host_facts;
pub(crate) use sampler::Sampler;

#[cfg(target_os = "linux")]
pub(crate) use live::{LiveHost, PinnedCode, Sleeper, Ticker};

#[cfg(test)]
mod tests;
