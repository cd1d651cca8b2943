use std::{borrow::Cow, time::Duration};

use crate::detect::{Burst, Call, Lateness, LoopTimes};

/// A host's files, by their paths under its root. `None` is a file that is missing or unreadable.
pub(crate) trait Source {
    fn read(&mut self, path: &str) -> Option<Cow<'_, str>>;

    /// For counters that are read again and again, and are worth keeping open.
    fn poll(&mut self, path: &str) -> Option<Cow<'_, str>> {
        self.read(path)
    }

    /// The names in a directory that are `wanted`, sorted.
    fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String>;

    /// The latest answer that is not stale. It never waits.
    fn call(&mut self, call: &Call) -> Option<Cow<'_, str>>;

    /// The wake-ups since the last sample. The probe runs only while it is `wanted`.
    fn probe(&mut self, _wanted: bool) -> Option<Lateness> {
        None
    }

    /// A burst that has ended since the last sample. It starts one if that is `wanted`. Neither
    /// the past nor a recorder, which judges nothing, has a burst.
    fn burst(&mut self, _wanted: bool) -> Option<Burst> {
        None
    }

    /// Times them now.
    fn loops(&mut self) -> Option<LoopTimes> {
        None
    }

    /// How much longer than `interval` it is since the last sample, with no excuse of the agent's own.
    fn delay(&mut self, _interval: Duration) -> Option<Duration> {
        None
    }

    /// A one-value file, as sysfs has them. An empty one has no value.
    fn attribute(&mut self, path: &str) -> Option<String> {
        self.read(path).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}
