//! Kernel files, live or recorded, become `Counters`.

mod devices;
mod facts;
mod kernel;
mod live;
mod models;
pub(crate) mod recording;
mod sampler;

use std::borrow::Cow;

pub(crate) use facts::host_facts;
pub(crate) use live::{LiveHost, Ticker};
pub(crate) use sampler::Sampler;

/// A host's files, by their paths under its root. `None` is a file that is missing or unreadable.
pub(crate) trait Source {
    fn read(&mut self, path: &str) -> Option<Cow<'_, str>>;

    /// For the few files that every sample reads, and that are worth keeping open.
    fn poll(&mut self, path: &'static str) -> Option<Cow<'_, str>> {
        self.read(path)
    }

    /// The names in a directory that are `wanted`, sorted.
    fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String>;

    /// A one-value file, as sysfs has them. An empty one has no value.
    fn attribute(&mut self, path: &str) -> Option<String> {
        self.read(path).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}
