//! What a disk was asked to do in one window, and how it answered.

use serde::{Deserialize, Serialize};

use crate::detect::{
    rates::IoWork,
    window::{WINDOW, Window},
};

/// Fewer requests than this give a mean that one slow request decides.
const ENOUGH_REQUESTS: f64 = 50.0;
/// For a disk that is never idle: one that is slow enough cannot complete many.
pub(super) const FEWEST_REQUESTS: f64 = 5.0;
/// With this share of the time busy, the busy time says no more about the device.
pub(super) const ALWAYS_BUSY: f64 = 0.9;
const DEEP_QUEUE: f64 = 4.0;

/// The kind of requests. Latencies of unlike shapes cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Shape {
    pub request_bytes: f64,
    pub write_share: f64,
    pub flush_share: f64,
    /// Of time, not of requests: one discard can hold up a device for long.
    pub discard_share: f64,
}

impl Shape {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        within(self.request_bytes, other.request_bytes, 1.05)
            && (self.write_share - other.write_share).abs() <= 0.05
            && (self.flush_share - other.flush_share).abs() <= 0.01
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        within(self.request_bytes, other.request_bytes, 1.5)
            && (self.write_share - other.write_share).abs() <= 0.2
            && (self.flush_share - other.flush_share).abs() <= 0.1
            && (self.discard_share - other.discard_share).abs() <= 0.2
    }
}

/// How many windows a coarse interval stands for, so that history is judged as an agent would.
pub(super) fn windows_in(work: &IoWork) -> f64 {
    Some(work.span / WINDOW.as_secs_f64()).filter(|windows| *windows > 2.0).unwrap_or(1.0)
}

pub(super) fn within(a: f64, b: f64, factor: f64) -> bool {
    a <= b * factor && b <= a * factor
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Workload {
    pub shape: Shape,
    /// The rate that the typical request met. A burst counts at its own rate, not the window's.
    pub iops: f64,
    /// Mean seconds from submission to completion.
    pub latency: f64,
    /// For reads and for writes, or `latency` where there are none.
    by_direction: [f64; 2],
    /// Busy seconds for each request. The node's own queueing does not raise it.
    pub service: f64,
    pub queue: f64,
    pub busy: f64,
}

impl Workload {
    /// `None` when the window holds too little to judge.
    pub(super) fn of(window: &Window<IoWork>) -> Option<Self> {
        const FINEST_LATENCY: f64 = 1e-6;
        let work = window.sum()?;
        let requests = work.requests();
        let busy = work.busy_time / work.span;
        let enough = if busy >= ALWAYS_BUSY { FEWEST_REQUESTS } else { ENOUGH_REQUESTS };
        let time = work.read_time + work.write_time;
        let weighted: f64 = window.iter().map(|part| part.requests().powi(2) / part.span).sum();
        let latency = (time / requests).max(FINEST_LATENCY);
        (requests >= enough * windows_in(&work)).then(|| Self {
            shape: Shape {
                request_bytes: ((work.read_bytes + work.write_bytes) / requests).max(512.0),
                write_share: work.writes / requests,
                flush_share: work.flushes / requests,
                discard_share: work.discard_time / (time + work.discard_time).max(FINEST_LATENCY),
            },
            iops: weighted / requests,
            latency,
            by_direction: [work.read_await(), work.write_await()]
                .map(|own| own.unwrap_or(latency).max(FINEST_LATENCY)),
            service: work.busy_time / requests,
            queue: work.queue_depth(),
            busy,
        })
    }

    /// Less whatever comes from having more of the slower direction than `usual` has.
    pub(super) fn latency_as(&self, usual: &Shape) -> f64 {
        let [read, write] = self.by_direction;
        self.latency.min(read + usual.write_share * (write - read))
    }

    /// Requests are always waiting, so the device sets the pace and latency follows the queue.
    pub(super) fn is_deep(&self) -> bool {
        self.busy >= ALWAYS_BUSY && self.queue >= DEEP_QUEUE
    }
}
