//! A pod's wait for a CPU, from its threads. Pressure is an average over CPUs, which all but hides
//! one thread that moves among many.

use super::counters::PodCounters;
use crate::detect::stall::StallTime;

/// The seconds that its worst thread waited for what is not of the pod. `None` if no thread is in
/// both readings.
pub(super) fn wait_between(
    before: &PodCounters,
    after: &PodCounters,
    span: f64,
    pressure: Option<StallTime>,
) -> Option<f64> {
    let seconds = |before: u64, after: u64| Some(after.checked_sub(before)? as f64 / 1e9);
    let threads = after.threads.iter().filter_map(|(id, now)| {
        let earlier = before.threads.get(id)?;
        let ran = seconds(earlier.running_nanos, now.running_nanos)?;
        let waited = seconds(earlier.waiting_nanos, now.waiting_nanos)?;
        // A wait is booked when it ends. Far more than fits is another thread with the same id.
        (ran + waited <= 2.0 * span + 1.0).then_some((ran, waited.min(span)))
    });
    let (ran, waited) = threads.max_by(|a, b| a.1.total_cmp(&b.1))?;

    // A thread also waits for the pod's other threads. `full` pressure leaves that out.
    if let Some(share) = pressure.and_then(StallTime::full_share_of_some) {
        return Some(waited * share);
    }
    let others_ran = seconds(before.cpu_micros, after.cpu_micros)? * 1e3 - ran;
    Some((waited - others_ran.max(0.0)).max(0.0))
}
