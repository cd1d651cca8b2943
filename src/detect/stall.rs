//! Time that tasks spent waiting, as the kernel's pressure files tell it.

use std::time::Duration;

use derive_more::{Add, Sum};

use crate::model::{Resource, Stall};

/// Seconds. `full_span` is zero where the kernel has no `full` line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sum)]
pub(crate) struct StallTime {
    span: f64,
    some: f64,
    full_span: f64,
    full: f64,
}

impl StallTime {
    pub(crate) fn between(
        before: StallCounters,
        after: StallCounters,
        span: Duration,
    ) -> Option<Self> {
        let span = span.as_secs_f64();
        let stalled = |before: u64, after: u64| {
            let seconds = after.checked_sub(before)? as f64 / 1e6;
            (span > 0.0 && seconds <= 2.0 * span + 1.0).then_some(seconds.min(span))
        };
        let some = stalled(before.some_micros, after.some_micros)?;
        let full = before.full_micros.zip(after.full_micros).and_then(|(a, b)| stalled(a, b));
        Some(Self { span, some, full_span: full.map_or(0.0, |_| span), full: full.unwrap_or(0.0) })
    }

    pub(crate) fn some_ratio(self) -> f64 {
        self.some / self.span
    }

    pub(crate) fn of_the_machine(self, resource: Resource) -> Stall {
        // For the whole machine the kernel defines full CPU pressure as zero.
        let full_ratio = if resource == Resource::Cpu { None } else { self.full_ratio() };
        Stall { resource, some_ratio: self.some_ratio(), full_ratio }
    }

    /// The share of the wait in which no other task of the same cgroup ran on that CPU.
    pub(crate) fn full_share_of_some(self) -> Option<f64> {
        (self.full_span > 0.0 && self.some > 0.0).then(|| (self.full / self.some).min(1.0))
    }

    pub(crate) fn full_ratio(self) -> Option<f64> {
        (self.full_span > 0.0).then(|| self.full / self.full_span)
    }
}

/// One value for each of [`Resource::WITH_PRESSURE`](crate::model::Resource), in that order.
pub(crate) type ByResource<T> = [T; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct StallCounters {
    pub some_micros: u64,
    pub full_micros: Option<u64>,
}
